<!-- A six-axis arm with the UR5e's link lengths and torque limits, and a parallel gripper.
     At zero it lies stretched out along +X. Group 3 collides and is not drawn. -->
<mujoco model="arm6">
  <compiler angle="radian"/>

  <asset>
    <material name="tube" rgba="0.8 0.82 0.85 1" specular="0.7" shininess="0.7"/>
    <material name="housing" rgba="0.93 0.93 0.92 1" specular="0.4" shininess="0.5"/>
    <material name="cap" rgba="0.1 0.42 0.55 1" specular="0.4" shininess="0.5"/>
    <material name="dark" rgba="0.17 0.18 0.2 1" specular="0.3" shininess="0.4"/>
    <material name="rubber" rgba="0.06 0.06 0.06 1" specular="0"/>
  </asset>

  <default>
    <default class="skin">
      <geom type="cylinder" material="housing" contype="0" conaffinity="0" group="2" mass="0"/>
    </default>
    <default class="hull">
      <geom type="capsule" group="3" mass="0"/>
    </default>
    <!-- A held load creeps in proportion to 1 - solimp: here 0.2 mm a minute at 250 g. With stiffer pads the solver
         needs more iterations while the arm moves. -->
    <default class="pad">
      <geom type="box" material="rubber" group="2" mass="0" priority="1" condim="4" friction="1 0.01 0.0001"
            solref="0.004 1" solimp="0.99 0.999 0.0005"/>
    </default>
    <!-- Every arm servo lags by the same kv / kp, 20 ms, so that the joints stay in step along a path. -->
    <default class="large">
      <joint axis="0 1 0" range="-6.2831 6.2831" armature="1.2" damping="2"/>
      <position inheritrange="1" kp="50000" kv="1000" forcerange="-150 150"/>
    </default>
    <default class="small">
      <joint axis="0 1 0" range="-6.2831 6.2831" armature="0.2" damping="0.5"/>
      <position inheritrange="1" kp="5000" kv="100" forcerange="-28 28"/>
    </default>
    <!-- A finger's position is the distance from its pad to the centre line. -->
    <default class="finger">
      <joint type="slide" axis="0 1 0" range="0 0.05" ref="0.05" armature="1" damping="100" solreflimit="0.004 1"/>
    </default>
  </default>

  <worldbody>
    <body name="base">
      <inertial pos="0 0 0.04" mass="4" diaginertia="0.008 0.008 0.011"/>
      <geom name="base" class="hull" type="cylinder" fromto="0 0 0.001 0 0 0.095" size="0.076"/>
      <geom class="skin" material="dark" fromto="0 0 0 0 0 0.016" size="0.076"/>
      <geom class="skin" fromto="0 0 0.016 0 0 0.088" size="0.062"/>
      <geom class="skin" material="dark" fromto="0 0 0.088 0 0 0.1" size="0.059"/>

      <body name="shoulder" pos="0 0 0.1625" gravcomp="1">
        <inertial pos="0 0.002 -0.02" mass="3.76" diaginertia="0.01 0.01 0.007"/>
        <joint name="shoulder_pan" class="large" axis="0 0 1"/>
        <geom name="shoulder" class="hull" fromto="0 0 -0.04 0 0 0.03" size="0.068"/>
        <geom class="skin" fromto="0 0 -0.0625 0 0 0.06" size="0.061"/>
        <geom class="skin" material="cap" fromto="0 0 0.06 0 0 0.074" size="0.057"/>
        <geom class="skin" fromto="0 0 0 0 0.066 0" size="0.059"/>
        <geom class="skin" material="dark" fromto="0 0.066 0 0 0.076 0" size="0.057"/>

        <body name="upper_arm" pos="0 0.138 0" gravcomp="1">
          <inertial pos="0.2125 0 0" mass="8.06" diaginertia="0.015 0.134 0.134"/>
          <joint name="shoulder_lift" class="large" range="-3.1415 0.3"/>
          <geom name="shoulder_motor" class="hull" fromto="0 -0.03 0 0 0.035 0" size="0.068"/>
          <geom name="upper_arm" class="hull" fromto="0.05 0 0 0.375 0 0" size="0.054"/>
          <geom name="elbow_motor" class="hull" fromto="0.425 -0.03 0 0.425 0.035 0" size="0.068"/>
          <geom class="skin" fromto="0 -0.062 0 0 0.06 0" size="0.061"/>
          <geom class="skin" material="cap" fromto="0 0.06 0 0 0.074 0" size="0.057"/>
          <geom class="skin" fromto="0 0 0 0.085 0 0" size="0.053"/>
          <geom class="skin" material="tube" fromto="0.085 0 0 0.34 0 0" size="0.045"/>
          <geom class="skin" fromto="0.34 0 0 0.425 0 0" size="0.053"/>
          <geom class="skin" fromto="0.425 -0.062 0 0.425 0.06 0" size="0.061"/>
          <geom class="skin" material="cap" fromto="0.425 0.06 0 0.425 0.074 0" size="0.057"/>
          <geom class="skin" material="dark" fromto="0.425 -0.074 0 0.425 -0.062 0" size="0.056"/>

          <body name="forearm" pos="0.425 0.007 0" gravcomp="1">
            <inertial pos="0.24 -0.138 0" mass="2.85" diaginertia="0.004 0.04 0.04"/>
            <joint name="elbow" class="large" range="-2.8 2.8"/>
            <geom name="elbow" class="hull" fromto="0 -0.11 0 0 -0.145 0" size="0.062"/>
            <geom name="forearm" class="hull" fromto="0.05 -0.138 0 0.35 -0.138 0" size="0.044"/>
            <geom name="wrist_1_motor" class="hull" fromto="0.3922 -0.175 0 0.3922 -0.11 0" size="0.046"/>
            <geom class="skin" fromto="0 -0.081 0 0 -0.138 0" size="0.056"/>
            <geom class="skin" type="sphere" pos="0 -0.138 0" size="0.056"/>
            <geom class="skin" fromto="0 -0.138 0 0.08 -0.138 0" size="0.044"/>
            <geom class="skin" material="tube" fromto="0.08 -0.138 0 0.33 -0.138 0" size="0.035"/>
            <geom class="skin" fromto="0.33 -0.138 0 0.3922 -0.138 0" size="0.039"/>
            <geom class="skin" fromto="0.3922 -0.185 0 0.3922 -0.078 0" size="0.041"/>
            <geom class="skin" material="cap" fromto="0.3922 -0.197 0 0.3922 -0.185 0" size="0.038"/>
            <geom class="skin" material="dark" fromto="0.3922 -0.078 0 0.3922 -0.068 0" size="0.038"/>

            <body name="wrist_1" pos="0.3922 -0.0117 0" gravcomp="1">
              <inertial pos="0 -0.002 -0.01" mass="1.37" diaginertia="0.0026 0.0026 0.002"/>
              <joint name="wrist_1" class="small"/>
              <geom name="wrist_1" class="hull" fromto="0 0 0.038 0 0 -0.025" size="0.046"/>
              <geom class="skin" fromto="0 -0.0563 0 0 0 0" size="0.04"/>
              <geom class="skin" fromto="0 0 0.047 0 0 -0.046" size="0.041"/>
              <geom class="skin" material="cap" fromto="0 0 0.047 0 0 0.059" size="0.038"/>
              <geom class="skin" material="dark" fromto="0 0 -0.046 0 0 -0.054" size="0.038"/>

              <body name="wrist_2" pos="0 0 -0.0997" gravcomp="1">
                <inertial pos="0 0.01 0.002" mass="1.3" diaginertia="0.0026 0.002 0.0026"/>
                <joint name="wrist_2" class="small" axis="0 0 -1"/>
                <geom name="wrist_2" class="hull" fromto="0 -0.038 0 0 0.03 0" size="0.046"/>
                <geom class="skin" fromto="0 0 0.0457 0 0 0" size="0.04"/>
                <geom class="skin" fromto="0 -0.047 0 0 0.05 0" size="0.041"/>
                <geom class="skin" material="cap" fromto="0 -0.059 0 0 -0.047 0" size="0.038"/>
                <geom class="skin" material="dark" fromto="0 0.05 0 0 0.058 0" size="0.038"/>

                <!-- From the flange on, +Z is the approach. -->
                <body name="hand" pos="0 0.0996 0" xyaxes="0 0 -1 -1 0 0" gravcomp="1">
                  <inertial pos="0.003 0 0.02" mass="1.1" diaginertia="0.0018 0.0012 0.0014"/>
                  <joint name="wrist_3" class="small" axis="0 0 1"/>
                  <geom name="flange" class="hull" fromto="0 0 -0.03 0 0 0.015" size="0.041"/>
                  <geom name="palm" class="hull" type="box" pos="0 0 0.042" size="0.027 0.068 0.028"/>
                  <geom name="camera" class="hull" type="box" pos="0.052 0 0.03" size="0.025 0.03 0.014"/>
                  <geom class="skin" material="tube" fromto="0 0 -0.0416 0 0 0" size="0.04"/>
                  <geom class="skin" material="dark" fromto="0 0 0 0 0 0.014" size="0.033"/>
                  <geom class="skin" type="box" material="dark" pos="0 0 0.038" size="0.026 0.062 0.024"/>
                  <geom class="skin" type="box" material="cap" pos="0 0 0.03" size="0.027 0.04 0.005"/>
                  <geom class="skin" type="box" material="tube" pos="0 0 0.066" size="0.016 0.068 0.004"/>
                  <geom class="skin" type="box" material="dark" pos="0.04 0 0.022" size="0.014 0.012 0.004"/>
                  <geom class="skin" type="box" material="tube" pos="0.065 0 0.028" size="0.012 0.03 0.012"/>
                  <geom class="skin" material="rubber" fromto="0.065 0 0.04 0.065 0 0.043" size="0.008"/>
                  <site name="tool" pos="0 0 0.145" size="0.004" group="4"/>
                  <camera name="wrist" pos="0.065 0 0.045" xyaxes="0 1 0 0.966 0 0.259" fovy="70"/>

                  <body name="left_finger" pos="0 0.05 0.07" gravcomp="1">
                    <inertial pos="0 0.008 0.035" mass="0.08" diaginertia="0.00006 0.00006 0.00001"/>
                    <joint name="gripper" class="finger"/>
                    <geom name="left_finger" class="hull" type="box" pos="0 0.008 0.045" size="0.012 0.004 0.045"/>
                    <geom name="left_pad" class="pad" pos="0 0.002 0.068" size="0.012 0.002 0.022"/>
                    <geom class="skin" type="box" material="dark" pos="0 0.009 0.007" size="0.015 0.008 0.007"/>
                    <geom class="skin" type="box" material="tube" pos="0 0.008 0.052" size="0.012 0.004 0.038"/>
                  </body>
                  <body name="right_finger" pos="0 -0.05 0.07" quat="0 0 0 1" gravcomp="1">
                    <inertial pos="0 0.008 0.035" mass="0.08" diaginertia="0.00006 0.00006 0.00001"/>
                    <joint name="gripper_follower" class="finger"/>
                    <geom name="right_finger" class="hull" type="box" pos="0 0.008 0.045" size="0.012 0.004 0.045"/>
                    <geom name="right_pad" class="pad" pos="0 0.002 0.068" size="0.012 0.002 0.022"/>
                    <geom class="skin" type="box" material="dark" pos="0 0.009 0.007" size="0.015 0.008 0.007"/>
                    <geom class="skin" type="box" material="tube" pos="0 0.008 0.052" size="0.012 0.004 0.038"/>
                  </body>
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
    <!-- These pass within 7 mm at every angle and never touch, so checking them would only cost time. -->
    <exclude body1="base" body2="upper_arm"/>
    <exclude body1="left_finger" body2="right_finger"/>
  </contact>

  <equality>
    <joint joint1="gripper_follower" joint2="gripper" solref="0.004 1" solimp="0.99 0.999 0.001"/>
  </equality>

  <actuator>
    <position name="shoulder_pan" class="large" joint="shoulder_pan"/>
    <position name="shoulder_lift" class="large" joint="shoulder_lift"/>
    <position name="elbow" class="large" joint="elbow" kp="30000" kv="600"/>
    <position name="wrist_1" class="small" joint="wrist_1"/>
    <position name="wrist_2" class="small" joint="wrist_2"/>
    <position name="wrist_3" class="small" joint="wrist_3"/>
    <!-- The fingers share the force: 40 N each. -->
    <position name="gripper" joint="gripper" inheritrange="1" kp="10000" kv="100" forcerange="-80 80"/>
  </actuator>
</mujoco>
