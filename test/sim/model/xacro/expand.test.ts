import { symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, describe, expect, it } from "vitest";
import { openProject } from "../../../../src/platform/project/project.ts";
import { ModelFiles } from "../../../../src/sim/model/files.ts";
import { expandXacro } from "../../../../src/sim/model/xacro/expand.ts";
import { writeXml } from "../../../../src/sim/model/xml.ts";
import { Site } from "../../../support/host.ts";

const site = new Site();
afterAll(() => site.close());

/** `x:` is short for `xacro:`, and `#{` for the opening of an expression. */
const robot = (body: string): string =>
  `<robot name="r">\n${body.replace(/(<\/?)x:/g, "$1xacro:").replaceAll("#{", "${")}\n</robot>`;

function expanded(body: string, args = {}, name = "pkg/urdf/main.xacro") {
  const files = new ModelFiles(openProject(site.project), 2 ** 26);
  const path = files.find("The model", name, [site.write(name, robot(body))]);
  const { children } = expandXacro(files.readXml(path, ["robot"]), path, args, files);
  return { xml: children.map((child) => writeXml(child).replaceAll("\n", "")).join(""), notes: [...files.notes] };
}

function refusalOf(...call: Parameters<typeof expanded>) {
  try {
    return expanded(...call);
  } catch (error) {
    return error;
  }
}

site.write(
  "pkg/urdf/parts/wheel.xacro",
  robot('<x:property name="r" value="2"/><x:macro name="wheel"><a v="#{r}"/></x:macro>'),
);
site.write(
  "pkg/urdf/parts/axle.xacro",
  robot('<x:include filename="wheel.xacro"/><x:include filename="$(dirname)/hub.xacro"/>'),
);
site.write("pkg/urdf/parts/hub.xacro", "<any_root><hub/></any_root>");
const LIMITS = `base: &base
  turn: !degrees 180
  reach: !millimeters 250
  y: 1e-3
arm:
  <<: *base
  y: 2
  half: !radians pi / 2
  brake: yes
  name: "no"
  links: [a, b]
`;
site.write("pkg/config/limits.yaml", LIMITS);

describe("xacro", () => {
  it.each([
    [
      "a property, when it is used",
      '<x:property name="b" value="#{a * 2}"/><x:property name="a" value="1.5"/><a v="#{b} $#{b}"/>',
      '<a v="3.0 $' + '{b}"/>',
    ],
    [
      "a property, at once",
      '<x:property name="a" value="1"/><x:property name="a" value="#{a + 1}" lazy_eval="false"/><x:property name="a" default="9"/><a v="#{a}"/>',
      '<a v="2"/>',
    ],
    [
      "text that looks like a number",
      `<x:property name="a" value="'01'"/><x:property name="b" value="1_0"/><x:macro name="m" params="c"><a v="#{c + b}"/></x:macro><x:m c="'7'"/>`,
      '<a v="71_0"/>',
    ],
    [
      "scopes",
      `<x:property name="a" value="0"/>
       <x:macro name="inner"><x:property name="a" value="1"/><x:property name="b" value="#{a}" scope="parent"/><x:property name="c" value="3" scope="global"/></x:macro>
       <x:macro name="outer"><x:inner/><a v="#{a} #{b}"/></x:macro><x:outer/><a v="#{c}"/>`,
      '<a v="0 1"/><a v="3"/>',
    ],
    [
      "defaults",
      `<x:property name="b" value="5"/><x:macro name="m" params="a:=1 b:=^ c:=^|'x y' d:=#{b + 1} e=''"><a v="#{a}|#{b}|#{c}|#{d}|#{e}"/></x:macro><x:m/><x:m a="2" c="z"/>`,
      '<a v="1|5|x y|6|"/><a v="2|5|z|6|"/>',
    ],
    [
      "blocks",
      `<x:property name="p"><c v="#{n}"/></x:property>
       <x:macro name="m" params="n *one **many"><x:insert_block name="many"/><x:insert_block name="one"/><x:insert_block name="p"/></x:macro>
       <x:m n="1"><x:if value="true"><a/></x:if><wrap><b/><b/></wrap></x:m>`,
      '<b/><b/><a/><c v="1"/>',
    ],
    [
      "conditions",
      '<x:if value="#{1 > 2}"><a v="#{missing}"/></x:if><x:unless value="0"><b/></x:unless><x:if value="True"><c/></x:if>',
      "<b/><c/>",
    ],
    [
      "a loop by recursion",
      `<x:macro name="each" params="items"><x:if value="#{items}"><a v="#{items.pop(0)}"/><x:each items="#{items}"/></x:if></x:macro><x:each items="#{'p q'.split()}"/>`,
      '<a v="p"/><a v="q"/>',
    ],
    [
      "names that are computed",
      `<x:macro name="m1"><x:element xacro:name="#{'a' * 2}"><x:attribute name="k#{1}" value="v"/></x:element></x:macro><x:call macro="m#{1}"/>`,
      '<aa k1="v"/>',
    ],
    [
      "includes, from each one's own folder",
      '<x:include filename="$(find pkg)/urdf/parts/axle.xacro"/><x:include filename="none.xacro" optional="true"/><x:wheel/>',
      '<hub/><a v="2"/>',
    ],
    [
      "a namespace",
      '<x:property name="r" value="7"/><x:include filename="parts/wheel.xacro" ns="w"/><x:w.wheel/><a v="#{w.r} #{r}"/>',
      '<a v="2"/><a v="2 7"/>',
    ],
    [
      "tags with no prefix, as old files have",
      '<property name="a" value="3"/><macro name="leg"><link name="l#{a}"/></macro><leg/>',
      '<link name="l3"/>',
    ],
    [
      "past a simulator's block that it cannot expand",
      '<gazebo><x:include filename="$(find gone)/plugin.xacro"/></gazebo><a/>',
      "<gazebo/><a/>",
    ],
  ])("expands %s", (_, body, xml) => {
    expect(expanded(body)).toEqual({ xml, notes: [] });
  });

  it("takes arguments over their defaults, and notes one that nothing uses", () => {
    const body =
      '<x:arg name="n" default="1"/><x:arg name="on" default="false"/><x:if value="$(arg on)"><a v="$(eval n * (1 + 1))"/></x:if>';
    expect(expanded(body).xml).toBe("");
    expect(expanded(body, { n: 4, on: true, m: 1 })).toEqual({
      xml: '<a v="8"/>',
      notes: ["pkg/urdf/main.xacro has no argument m. It takes: n, on."],
    });
  });

  it("reads arguments in place of the environment", () => {
    const body = '<a v="$(optenv PATH not set)"/>';
    expect([expanded(body).xml, expanded(body, { PATH: "p" }).xml]).toEqual(['<a v="not set"/>', '<a v="p"/>']);
    expect(refusalOf('<a v="$(env PATH)"/>').message).toContain('Pass "args": {"PATH"');
  });

  it.each([
    ["clean", LIMITS],
    ["with a BOM and CRLF", `\uFEFF${LIMITS.replaceAll("\n", "\r\n")}`],
    ["with CR alone", LIMITS.replaceAll("\n", "\r")],
    ["in UTF-16", Buffer.from(`\uFEFF${LIMITS}`, "utf16le")],
  ])("loads YAML that is %s, with its units, aliases and booleans", (_, content) => {
    site.write("pkg/config/saved.yaml", content);
    const body = `<x:property name="c" value="#{xacro.load_yaml('$(find pkg)/config/saved.yaml')}"/>
      <a v="#{c.arm.turn == pi} #{c['arm']['reach']} #{c.base.y} #{c.arm.y} #{c.arm.half / pi} #{c.arm.brake} #{c.arm.name} #{c.arm.links[1]}"/>`;
    expect(expanded(body).xml).toBe('<a v="True 0.25 0.001 2 0.5 True no b"/>');
  });

  it("leaves a URDF's stray tags out, and says so", () => {
    const body =
      '<x:include filename="$(find gone)/sim.xacro"/>\n<x:sim/><x:property name="s" value="2"/><a v="#{s}"/>';
    expect(expanded(body, {}, "stray.urdf")).toEqual({
      xml: '<a v="2"/>',
      notes: [
        expect.stringMatching(/^stray.urdf, line 2: the include .* left out/),
        expect.stringMatching(/line 3: <xacro:sim> .* left out/),
      ],
    });
  });

  it.each([
    ['<a v="$(arg side)"/>', /^pkg\/urdf\/main.xacro, line 2: the argument "side" has no value. Pass "args": \{"side"/],
    ['<x:property name="p" value="#{1 / 0}"/>\n<a v="#{p}"/>', /line 2: in "1 \/ 0", division by zero/],
    [
      '<x:macro name="m">\n<a v="#{w}"/></x:macro>\n<x:m/>',
      /line 3: in "w", w is not defined. The macro was called from .*line 4/,
    ],
    ['<x:macro name="m" params="a"/><x:m b="1"/>', /has no parameter "b". It takes: a/],
    ['<x:macro name="m" params="a"/><x:m/>', /needs a="…"/],
    ["<x:leg/>", /there is no macro "leg"/],
    ['<x:if value="maybe"/>', /neither true nor false/],
    ['<x:property name="a" value="#{a}"/><a v="#{a}"/>', /a is defined by itself/],
    ["\n\n#{xacro.fatal('no such', 'size')}", /line 4: .*stops with "no such size"/],
    [`<x:element xacro:name='a b="c"'/>`, /cannot name an element/],
  ])("refuses %s, at the line that its author wrote", (body, message) => {
    expect(refusalOf(body)).toMatchObject({ code: "invalid_argument", message: expect.stringMatching(message) });
  });

  it("names the argument that a missing file is named after, and takes no other variant's file", () => {
    site.write("pkg/config/small/size.yaml", "a: 1");
    const body = `<x:arg name="kind" default="unset"/><a v="#{load_yaml('$(find pkg)/config/$(arg kind)/size.yaml')}"/>`;
    expect(refusalOf(body).message).toContain(
      'The argument kind is "unset" by default. To change it, pass "args": {"kind"',
    );
    expect(refusalOf(body, { kind: "large" }).code).toBe("not_found");
  });

  it("reads nothing outside the project, and no other kind of file in it", () => {
    writeFileSync(join(site.folder, "secret.yaml"), "key: hunter2");
    symlinkSync(join(site.folder, "secret.yaml"), join(site.project, "link.yaml"));
    site.write("secret.json", '{"key": "hunter2"}');
    site.write(".hidden/secret.yaml", "key: hunter2");
    site.write("broken.yaml", "key: [hunter2\nb: }");
    site.write("code.yaml", "key: !!python/object/apply:os.system [hunter2]");
    const outside = [
      "../../../secret.yaml",
      join(site.folder, "secret.yaml"),
      "$(find pkg)/../../secret.yaml",
      "../../link.yaml",
    ];
    const inside = ["secret.json", ".hidden/secret.yaml", "broken.yaml", "code.yaml"].map((name) => `../../${name}`);
    for (const path of [...outside, ...inside])
      for (const body of [`<a v="#{load_yaml('${path}')}"/>`, `<x:include filename="${path}"/>`]) {
        const refusal = refusalOf(body);
        expect(refusal.code, body).toMatch(outside.includes(path) ? /forbidden|not_found/ : "invalid_argument");
        expect(refusal.message).not.toContain("hunter2");
      }
  });

  const doubling = (line: (level: number) => string): string =>
    Array.from({ length: 60 }, (_, level) => line(level)).join("\n");
  site.write("pkg/urdf/aliases.yaml", `k0: &k0 [1]\n${doubling((n) => `k${n + 1}: &k${n + 1} [*k${n}, *k${n}]`)}`);
  site.write("pkg/urdf/deep.yaml", "[".repeat(50_000) + "]".repeat(50_000));

  it.each([
    ["a macro that calls itself", '<x:macro name="m"><x:m/></x:macro><x:m/>'],
    ["a file that includes itself", '<x:include filename="main.xacro"/>'],
    [
      "a block that holds itself",
      '<x:property name="b"><x:insert_block name="b"/></x:property><x:insert_block name="b"/>',
    ],
    [
      "macros that double",
      `<x:macro name="m0"><a/></x:macro>${doubling((n) => `<x:macro name="m${n + 1}"><x:m${n}/><x:m${n}/></x:macro>`)}<x:m60/>`,
    ],
    [
      "texts that double",
      `<x:property name="t0" value="a"/>${doubling((n) => `<x:property name="t${n + 1}" value="#{t${n}}#{t${n}}"/>`)}<a v="#{t60}"/>`,
    ],
    [
      "numbers that square",
      `<x:property name="t0" value="3"/>${doubling((n) => `<x:property name="t${n + 1}" value="#{t${n} * t${n}}"/>`)}<a v="#{t60}"/>`,
    ],
    ["YAML aliases that double", `<a v="#{load_yaml('aliases.yaml')}"/>`],
    ["YAML that nests", `<a v="#{load_yaml('deep.yaml')}"/>`],
    ["a loop in a simulator's block", '<gazebo><x:macro name="m"><x:m/></x:macro><x:m/></gazebo>'],
  ])("refuses %s at a limit", (_, body) => {
    expect(refusalOf(body).code).toBe("limit");
  });
});
