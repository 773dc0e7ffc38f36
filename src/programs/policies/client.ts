import { WebSocket } from "ws";
import { withoutSecrets } from "../../platform/access/accounts.ts";
import { ArmatureError, systemCodeOf } from "../../platform/errors.ts";
import { DEFAULT_LIMITS, type Limits, overLimit } from "../../platform/limits.ts";
import { cancelled } from "../../platform/rpc.ts";
import { printable } from "../../platform/text.ts";
import { decodeActions, encodeObservation, type PolicyObservation } from "./codec.ts";
import type { PolicyServer } from "./registry.ts";

/** How much of the end of a server's error is shown. That is where a traceback has its cause. */
const MAX_ERROR_CHARS = 400;

type PolicyLimits = Pick<Limits, "policyAnswerSeconds" | "policyAnswerBytes">;

/**
 * One connection to a policy server, which is one episode. After any error of the connection it is closed. No error
 * holds the server's address or key.
 */
export class PolicyClient {
  readonly #server: PolicyServer;
  readonly #limits: PolicyLimits;
  readonly #socket: WebSocket;
  #waiting?: PromiseWithResolvers<Buffer>;
  #failure?: ArmatureError;

  /** Resolves once the server has sent its metadata. */
  static async connect(
    server: PolicyServer,
    signal: AbortSignal,
    limits: PolicyLimits = DEFAULT_LIMITS,
  ): Promise<PolicyClient> {
    const client = new PolicyClient(server, limits);
    await client.#nextFrame(signal);
    return client;
  }

  private constructor(server: PolicyServer, limits: PolicyLimits) {
    this.#server = server;
    this.#limits = limits;
    this.#socket = new WebSocket(server.url, {
      headers: server.key ? { authorization: `Api-Key ${server.key}` } : {},
      followRedirects: false,
      perMessageDeflate: false,
      maxPayload: limits.policyAnswerBytes,
    })
      .on("message", (frame: Buffer, isBinary) => this.#receive(frame, isBinary))
      .on("unexpected-response", (_, { statusCode }) =>
        this.#fault(`refused the connection with HTTP ${statusCode}. Ask the owner to check its address and key.`),
      )
      .on("error", (error) => this.#socketFailed(error))
      .on("close", () => this.#fault("closed the connection. Ask the owner to look at its log."));
  }

  /** A row of `actionSize` finite numbers for each coming frame. Await one answer before asking for the next. */
  async infer(observation: PolicyObservation, actionSize: number, signal: AbortSignal): Promise<Float64Array[]> {
    const { rename } = this.#server;
    const message = encodeObservation(observation, rename);
    if (!this.#failure) this.#socket.send(message);
    return decodeActions(await this.#nextFrame(signal), actionSize, rename);
  }

  close(): void {
    this.#fail(cancelled());
  }

  async #nextFrame(signal: AbortSignal): Promise<Buffer> {
    if (signal.aborted) this.close();
    if (this.#failure) throw this.#failure;
    const { policyAnswerSeconds: seconds } = this.#limits;
    const late = (): void => {
      const problem = `The policy ${this.#server.name} has not answered for ${seconds} s`;
      const { message, details } = overLimit("policyAnswerSeconds", seconds, problem, "Check its server");
      this.#fail(new ArmatureError("timeout", message, details));
    };
    const timer = setTimeout(late, 1000 * seconds);
    const cancel = (): void => this.close();
    signal.addEventListener("abort", cancel);
    this.#waiting = Promise.withResolvers();
    try {
      return await this.#waiting.promise;
    } finally {
      clearTimeout(timer);
      signal.removeEventListener("abort", cancel);
    }
  }

  #receive(frame: Buffer, isBinary: boolean): void {
    const waiting = this.#waiting;
    if (!isBinary) this.#fault(`reported an error: ${this.#excerptOf(frame.toString())}`);
    // From here on, each answer would be taken for that of the next observation.
    else if (!waiting) this.#fault("sent an answer that was not asked for. It must send one for each observation.");
    else waiting.resolve(frame);
    this.#waiting = undefined;
  }

  #excerptOf(text: string): string {
    const { url, key = "" } = this.#server;
    const { host, hostname, port, pathname } = new URL(url);
    const secrets = [key, url, host, hostname.replace(/[[\]]/g, ""), port, pathname.length > 1 ? pathname : ""];
    const safe = withoutSecrets(text, secrets).trim();
    return printable(safe.length > MAX_ERROR_CHARS ? `…${safe.slice(-MAX_ERROR_CHARS).replace(/^.*\n/, "\n")}` : safe);
  }

  /** The error's own message is not shown, since it may name the address. */
  #socketFailed(error: Error): void {
    const code = systemCodeOf(error) ?? "not a WebSocket server";
    const { policyAnswerBytes } = this.#limits;
    if (code === "WS_ERR_UNSUPPORTED_MESSAGE_LENGTH")
      this.#fail(
        overLimit("policyAnswerBytes", policyAnswerBytes, "The policy's answer has too many bytes", "Send less"),
      );
    else this.#fault(`cannot be reached (${code}). Ask the owner to start its server, or to check its address.`);
  }

  #fault(problem: string): void {
    this.#fail(new ArmatureError("device_fault", `The policy ${this.#server.name} ${problem}`));
  }

  #fail(error: ArmatureError): void {
    if (this.#failure) return;
    this.#failure = error;
    this.#waiting?.reject(error);
    // Between two answers it says goodbye, so that the server logs no error.
    if (this.#waiting) this.#socket.terminate();
    else this.#socket.close(1000);
  }
}
