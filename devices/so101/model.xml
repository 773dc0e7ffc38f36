<!-- The SO-101 follower arm. Joints, limits and masses are those of TheRobotStudio's so101_new_calib.
     At zero the upper arm stands upright, the rest points along +X, and each body's axes are the base's, but for a
     slight roll from the hand on. Group 3 collides and is not drawn: its boxes enclose the real parts. -->
<mujoco model="so101">
  <compiler angle="radian"/>

  <asset>
    <material name="print" rgba="1 0.8 0.14 1" specular="0.15" shininess="0.3"/>
    <material name="servo" rgba="0.11 0.11 0.12 1" specular="0.4" shininess="0.5"/>
    <material name="board" rgba="0.1 0.25 0.5 1"/>
  </asset>

  <default>
    <default class="print">
      <geom type="box" material="print" contype="0" conaffinity="0" group="2" mass="0"/>
      <default class="servo">
        <geom material="servo"/>
      </default>
      <default class="board">
        <geom material="board"/>
      </default>
    </default>
    <!-- Stiff, since the jaws press with hundreds of times the weight of what they hold. -->
    <default class="hull">
      <geom type="box" group="3" mass="0" solref="0.004 1" solimp="0.98 0.999 0.0005"/>
      <default class="pad">
        <geom priority="1" condim="4" friction="1 0.003 0.0001"/>
      </default>
    </default>
    <!-- A Feetech STS3215 at 12 V: it stalls at 30 kg cm, and the damping gives it its free speed of 4.9 rad/s. -->
    <default class="sts3215">
      <joint armature="0.028" damping="0.6"/>
      <position inheritrange="1" kp="400" kv="7.4" forcerange="-2.94 2.94"/>
    </default>
  </default>

  <worldbody>
    <body name="base">
      <inertial pos="0.0137 0 0.0335" mass="0.147" diaginertia="0.000115 0.000136 0.00013"/>
      <geom name="base_heel" class="hull" pos="-0.0137 0 0.00645" size="0.0087 0.0441 0.00885"/>
      <geom name="base_left_toe" class="hull" pos="0.03595 0.02883 0.00635" size="0.0272 0.01725 0.00875" euler="0 0 -0.524"/>
      <geom name="base_right_toe" class="hull" pos="0.03592 -0.02879 0.00635" size="0.0272 0.0173 0.00875" euler="0 0 0.524"/>
      <geom name="base_foot" class="hull" pos="0.0141 0 0.00645" size="0.0191 0.0555 0.00885"/>
      <geom name="base_column" class="hull" pos="-0.00325 -0.0002 0.04245" size="0.02775 0.0255 0.02715"/>
      <geom name="pan_servo" class="hull" pos="0.0388 -0.0001 0.0441" size="0.0143 0.0193 0.0198"/>
      <geom class="print" pos="-0.001 0 0.0075" size="0.021 0.043 0.0075"/>
      <geom class="print" pos="0.033 0.032 0.0074" size="0.03 0.014 0.0074" euler="0 0 -0.384"/>
      <geom class="print" pos="0.033 -0.032 0.0074" size="0.03 0.014 0.0074" euler="0 0 0.384"/>
      <geom class="print" pos="0.008 0.038 0.0073" size="0.017 0.011 0.0073" euler="0 0 0.524"/>
      <geom class="print" pos="0.008 -0.038 0.0073" size="0.017 0.011 0.0073" euler="0 0 -0.524"/>
      <geom class="print" pos="-0.002 0 0.04225" size="0.02 0.018 0.02725"/>
      <geom class="print" pos="-0.008 0 0.0515" size="0.016 0.022 0.0155"/>
      <geom class="print" pos="0.0305 0 0.046" size="0.0225 0.016 0.01"/>
      <geom class="print" pos="-0.026 0 0.04725" size="0.002 0.025 0.02075"/>
      <geom class="board" pos="-0.0295 0 0.0475" size="0.0015 0.021 0.0165"/>
      <geom class="servo" pos="0.0265 0 0.044" size="0.0225 0.0124 0.017"/>
      <geom class="servo" type="cylinder" fromto="0.0388 0 0.025 0.0388 0 0.063" size="0.0095"/>

      <body name="shoulder" pos="0.0388353 0 0.0624" gravcomp="1">
        <inertial pos="0.0308 0 0.0253" mass="0.1" diaginertia="0.000084 0.000081 0.000024"/>
        <joint name="shoulder_pan" class="sts3215" axis="0 0 -1" range="-1.919862 1.919862"/>
        <geom name="lift_servo" class="hull" pos="0.0304 0.00005 0.05125" size="0.0124 0.01985 0.01315"/>
        <geom name="shoulder_collar" class="hull" pos="0.03155 0.00115 0.024" size="0.01905 0.02755 0.0141"/>
        <geom name="shoulder_fork" class="hull" pos="0.00485 0 -0.0181" size="0.01705 0.0124 0.0281"/>
        <geom name="shoulder_back" class="hull" pos="0.03475 0.00005 -0.01815" size="0.01285 0.01975 0.02805"/>
        <geom class="print" type="cylinder" fromto="0 0 0 0 0 0.01" size="0.012"/>
        <geom class="print" pos="0.0115 0 0.005" size="0.0115 0.011 0.005"/>
        <geom class="print" type="cylinder" fromto="0 0 -0.046 0 0 -0.037" size="0.012"/>
        <geom class="print" pos="0.0115 0 -0.0415" size="0.0115 0.011 0.0045"/>
        <geom class="print" pos="0.029 0 -0.018" size="0.007 0.02 0.028"/>
        <geom class="print" pos="0.04175 0 -0.013" size="0.00575 0.02 0.023"/>
        <geom class="print" pos="0.036 0 -0.035" size="0.008 0.0199 0.008" euler="0 0.785 0"/>
        <geom class="print" pos="0.03275 0 0.024" size="0.01775 0.026 0.014"/>
        <geom class="servo" pos="0.0304 0 0.0417" size="0.0124 0.016 0.0227"/>
        <geom class="servo" type="cylinder" fromto="0.0304 -0.019 0.0542 0.0304 0.019 0.0542" size="0.0095"/>

        <body name="upper_arm" pos="0.0303992 0 0.0542" gravcomp="1">
          <inertial pos="0.0084 0 0.0898" mass="0.103" diaginertia="0.000147 0.000143 0.000041"/>
          <joint name="shoulder_lift" class="sts3215" axis="0 1 0" range="-1.745329 1.745329"/>
          <geom name="elbow_servo" class="hull" pos="0.0254 0.00005 0.11255" size="0.0128 0.01985 0.01245"/>
          <geom name="upper_arm_top" class="hull" pos="0.0003 -0.00005 0.1051" size="0.0123 0.02755 0.0251"/>
          <geom name="upper_arm_clip" class="hull" pos="-0.00065 0.03375 0.0212" size="0.00705 0.00185 0.0054"/>
          <geom name="upper_arm_fork" class="hull" pos="0 0.00005 0.034" size="0.012 0.03185 0.046"/>
          <geom class="print" type="cylinder" fromto="0 0.0185 0 0 0.0315 0" size="0.012"/>
          <geom class="print" type="cylinder" fromto="0 -0.0315 0 0 -0.0185 0" size="0.012"/>
          <geom class="print" pos="0 0.025 0.031" size="0.012 0.0065 0.031"/>
          <geom class="print" pos="0 -0.025 0.031" size="0.012 0.0065 0.031"/>
          <geom class="print" pos="0 0.018 0.042" size="0.0119 0.005 0.018" euler="0.419 0 0"/>
          <geom class="print" pos="0 -0.018 0.042" size="0.0119 0.005 0.018" euler="-0.419 0 0"/>
          <geom class="print" pos="0 0 0.063" size="0.012 0.025 0.013"/>
          <geom class="print" pos="0 0.0197 0.079" size="0.0119 0.0085 0.019" euler="0.192 0 0"/>
          <geom class="print" pos="0 -0.0197 0.079" size="0.0119 0.0085 0.019" euler="-0.192 0 0"/>
          <geom class="print" pos="0 0 0.112" size="0.012 0.025 0.018"/>
          <geom class="servo" pos="0.0156 0 0.1126" size="0.0226 0.016 0.0124"/>
          <geom class="servo" type="cylinder" fromto="0.028 -0.019 0.1126 0.028 0.019 0.1126" size="0.0095"/>

          <body name="lower_arm" pos="0.028 0 0.11257" gravcomp="1">
            <inertial pos="0.0981 0 0.0032" mass="0.104" diaginertia="0.000029 0.000145 0.00016"/>
            <joint name="elbow_flex" class="sts3215" axis="0 1 0" range="-1.69 1.69"/>
            <geom name="wrist_servo" class="hull" pos="0.13195 0.00005 0.0052" size="0.01315 0.01985 0.0124"/>
            <geom name="lower_arm_collar" class="hull" pos="0.1047 0.00175 0.00345" size="0.0141 0.02825 0.01845"/>
            <geom name="lower_arm_beam" class="hull" pos="0.0703 -0.00005 0" size="0.0203 0.02635 0.012"/>
            <geom name="lower_arm_clip" class="hull" pos="0.01615 0.0323 -0.00075" size="0.00555 0.0019 0.00725"/>
            <geom name="lower_arm_fork" class="hull" pos="0.019 0.00005 0" size="0.031 0.03035 0.012"/>
            <geom class="print" type="cylinder" fromto="0 0.0185 0 0 0.03 0" size="0.012"/>
            <geom class="print" type="cylinder" fromto="0 -0.03 0 0 -0.0185 0" size="0.012"/>
            <geom class="print" pos="0.023 0.02425 0" size="0.023 0.00575 0.012"/>
            <geom class="print" pos="0.023 -0.02425 0" size="0.023 0.00575 0.012"/>
            <geom class="print" pos="0.04 0.017 0" size="0.017 0.005 0.0119" euler="0 0 -0.419"/>
            <geom class="print" pos="0.04 -0.017 0" size="0.017 0.005 0.0119" euler="0 0 0.419"/>
            <geom class="print" pos="0.059 0 0" size="0.009 0.008 0.012"/>
            <geom class="print" pos="0.0685 0.017 0" size="0.0225 0.009 0.012"/>
            <geom class="print" pos="0.0685 -0.017 0" size="0.0225 0.009 0.012"/>
            <geom class="print" pos="0.1047 0 0.00325" size="0.014 0.0265 0.01825"/>
            <geom class="servo" pos="0.1225 0 0.0052" size="0.0225 0.016 0.0124"/>
            <geom class="servo" type="cylinder" fromto="0.1349 -0.019 0.0052 0.1349 0.019 0.0052" size="0.0095"/>

            <body name="wrist" pos="0.1349 0 0.0052" gravcomp="1">
              <inertial pos="0.0386 0.0098 0" mass="0.079" diaginertia="0.000025 0.000021 0.000037"/>
              <joint name="wrist_flex" class="sts3215" axis="0 1 0" range="-1.658063 1.658063"/>
              <geom name="wrist_clip" class="hull" pos="0.0436 -0.0032 0.0179" size="0.0055 0.0064 0.0021"/>
              <geom name="wrist_fork" class="hull" pos="0.006 0.0039 0" size="0.018 0.0312 0.0122"/>
              <geom name="wrist_side" class="hull" pos="0.0378 -0.0199 0" size="0.0138 0.0074 0.0152"/>
              <geom name="roll_servo" class="hull" pos="0.0449 0.0113 0.00005" size="0.021 0.0238 0.01575"/>
              <geom class="print" type="cylinder" fromto="0 0.0185 0 0 0.027 0" size="0.012"/>
              <geom class="print" type="cylinder" fromto="0 -0.027 0 0 -0.0185 0" size="0.012"/>
              <geom class="print" pos="0.012 0.02275 0" size="0.012 0.00425 0.012"/>
              <geom class="print" pos="0.018 -0.02275 0" size="0.018 0.00425 0.012"/>
              <geom class="print" pos="0.0395 0.0125 0" size="0.0165 0.0225 0.0155"/>
              <geom class="print" pos="0.0305 -0.015 0" size="0.0075 0.005 0.014"/>
              <geom class="print" pos="0.039 -0.012 0" size="0.014 0.008 0.0139" euler="0 0 0.785"/>
              <geom class="servo" pos="0.0435 0.0108 0" size="0.0155 0.0212 0.0124"/>
              <geom class="servo" type="cylinder" fromto="0.059 0 0 0.061 0 0" size="0.0095"/>

              <body name="hand" pos="0.0611 -0.0001778 0" euler="0.0486795 0 0" gravcomp="1">
                <inertial pos="0.0252 0 0" mass="0.087" diaginertia="0.000035 0.000043 0.000028"/>
                <joint name="wrist_roll" class="sts3215" axis="-1 0 0" range="-2.743847 2.841206"/>
                <geom name="fixed_pad" class="pad" pos="0.09945 -0.00025 -0.01045" size="0.00505 0.00595 0.00255"/>
                <geom name="hand_clip" class="hull" pos="0.008 -0.02625 0.0058" size="0.003 0.00175 0.0065"/>
                <geom name="hand_horn" class="hull" pos="0.00195 -0.00535 -0.0037" size="0.00295 0.01735 0.0157"/>
                <geom name="hand_heel" class="hull" pos="0.025 0 -0.0296" size="0.02 0.0166 0.0056"/>
                <geom name="gripper_servo" class="hull" pos="0.02145 -0.00025 0.0032" size="0.01655 0.02425 0.0272"/>
                <geom name="fixed_jaw_root" class="hull" pos="0.0514 -0.0002 -0.01965" size="0.0134 0.0154 0.00635"/>
                <geom name="fixed_jaw_middle" class="hull" pos="0.0746 -0.0002 -0.0158" size="0.0099 0.0087 0.0042"/>
                <geom name="fixed_jaw_neck" class="hull" pos="0.08945 -0.0002 -0.0132" size="0.00505 0.0072 0.0033"/>
                <geom name="fixed_jaw_back" class="hull" pos="0.05876 -0.00025 -0.02534" size="0.01605 0.01195 0.004" euler="0 -0.349 0"/>
                <geom name="fixed_jaw_tip" class="hull" pos="0.0887 -0.0002 -0.01667" size="0.01505 0.008 0.0019" euler="0 -0.349 0"/>
                <geom class="print" type="cylinder" fromto="0 0 0 0.005 0 0" size="0.012"/>
                <geom class="print" pos="0.008 0 0.0075" size="0.003 0.024 0.0225"/>
                <geom class="print" pos="0.024 0 -0.0105" size="0.013 0.022 0.0095"/>
                <geom class="print" pos="0.024 0 -0.025" size="0.019 0.015 0.01"/>
                <geom class="servo" pos="0.0234 0 0.0077" size="0.0124 0.016 0.0227"/>
                <geom class="servo" type="cylinder" fromto="0.0234 -0.019 0.0202 0.0234 0.019 0.0202" size="0.0095"/>
                <geom class="print" pos="0.0539 0 -0.01865" size="0.0109 0.01 0.00535"/>
                <geom class="print" pos="0.0746 0 -0.0153" size="0.0098 0.008 0.0037"/>
                <geom class="print" pos="0.0894 0 -0.01245" size="0.005 0.0066 0.00255"/>
                <geom class="print" pos="0.0994 0 -0.0102" size="0.005 0.005 0.0023"/>
                <geom class="print" pos="0.056 0 -0.025" size="0.017 0.009 0.005" euler="0 -0.349 0"/>
                <geom class="print" pos="0.0855 0 -0.017" size="0.017 0.0049 0.0025" euler="0 -0.349 0"/>
                <site name="gripperframe" pos="0.0981274 -0.0002181 -0.0079" size="0.002" group="4"/>
                <!-- Where the printed mount holds a 32 mm camera module: beside the jaws, and tilted 33° towards them. -->
                <camera name="wrist" pos="0.045 0.055 0" xyaxes="0 0 1 0.54 0.842 0" fovy="70"/>

                <body name="jaw" pos="0.0234 0 0.0202" gravcomp="1">
                  <inertial pos="0.03 0 -0.0016" mass="0.012" diaginertia="0.0000019 0.0000053 0.0000066"/>
                  <joint name="gripper" class="sts3215" axis="0 -1 0" range="-0.174533 1.745329"/>
                  <geom name="moving_pad" class="pad" pos="0.07695 -0.0001 -0.00965" size="0.00505 0.0059 0.00265"/>
                  <geom name="jaw_fork" class="hull" pos="0.00675 -0.0001 0" size="0.01675 0.024 0.01"/>
                  <geom name="jaw_root" class="hull" pos="0.02975 -0.0001 -0.00035" size="0.00625 0.0117 0.00795"/>
                  <geom name="jaw_middle" class="hull" pos="0.049 -0.0001 -0.001" size="0.013 0.0092 0.0073"/>
                  <geom name="jaw_neck" class="hull" pos="0.067 -0.0001 -0.00615" size="0.005 0.0072 0.00415"/>
                  <geom name="jaw_tip" class="hull" pos="0.07066 -0.0001 -0.00399" size="0.01065 0.0071 0.0021" euler="0 0.454 0"/>
                  <geom class="print" type="cylinder" fromto="0 0.019 0 0 0.024 0" size="0.01"/>
                  <geom class="print" type="cylinder" fromto="0 -0.024 0 0 -0.019 0" size="0.01"/>
                  <geom class="print" pos="0.008 0.021 -0.0005" size="0.008 0.002 0.0095"/>
                  <geom class="print" pos="0.008 -0.021 -0.0005" size="0.008 0.002 0.0095"/>
                  <geom class="print" pos="0.0185 0 -0.001" size="0.0035 0.021 0.009"/>
                  <geom class="print" pos="0.032 0 -0.00095" size="0.01 0.0095 0.00735"/>
                  <geom class="print" pos="0.052 0 -0.00235" size="0.01 0.008 0.00595"/>
                  <geom class="print" pos="0.067 0 -0.0064" size="0.005 0.0066 0.0039"/>
                  <geom class="print" pos="0.077 0 -0.00965" size="0.005 0.005 0.00265"/>
                  <geom class="print" pos="0.07 0 -0.0039" size="0.011 0.0049 0.0023" euler="0 0.454 0"/>
                </body>
              </body>
            </body>
          </body>
        </body>
      </body>
    </body>
  </worldbody>

  <contact>
    <!-- MuJoCo spares a parent and its child, unless the parent is fixed to the world. -->
    <exclude body1="base" body2="shoulder"/>
  </contact>

  <actuator>
    <position name="shoulder_pan" class="sts3215" joint="shoulder_pan"/>
    <position name="shoulder_lift" class="sts3215" joint="shoulder_lift"/>
    <position name="elbow_flex" class="sts3215" joint="elbow_flex"/>
    <position name="wrist_flex" class="sts3215" joint="wrist_flex"/>
    <position name="wrist_roll" class="sts3215" joint="wrist_roll"/>
    <!-- Half the torque, since this servo stays stalled for as long as it grips. -->
    <position name="gripper" class="sts3215" joint="gripper" forcerange="-1.47 1.47"/>
  </actuator>
</mujoco>
