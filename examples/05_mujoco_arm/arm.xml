<!-- A seven-joint, torque-controlled arm of 16 kg, with friction in every joint. -->
<mujoco model="arm">
  <compiler angle="radian"/>
  <option timestep="0.001" integrator="implicitfast">
    <flag contact="disable"/>
  </option>
  <default>
    <geom type="capsule" size="0.05"/>
    <default class="large"><joint armature="0.4" damping="1.5" frictionloss="1.5"/></default>
    <default class="small"><joint armature="0.1" damping="0.4" frictionloss="0.4"/></default>
  </default>
  <worldbody>
    <body pos="0 0 0.15">
      <joint class="large" axis="0 0 1"/>
      <geom fromto="0 0 0 0 0 0.2" mass="3.5"/>
      <body pos="0 0 0.2">
        <joint class="large" axis="0 1 0"/>
        <geom fromto="0 0 0 0 0.03 0.2" mass="3.5"/>
        <body pos="0 0 0.2">
          <joint class="large" axis="0 0 1"/>
          <geom fromto="0 0 0 0.03 0 0.2" mass="2.8"/>
          <body pos="0 0 0.2">
            <joint class="large" axis="0 1 0"/>
            <geom fromto="0 0 0 0 -0.03 0.2" mass="2.6"/>
            <body pos="0 0 0.2">
              <joint class="small" axis="0 0 1"/>
              <geom fromto="0 0 0 0 0.02 0.18" mass="1.8"/>
              <body pos="0 0 0.18">
                <joint class="small" axis="0 1 0"/>
                <geom fromto="0 0 0 0 0 0.08" mass="1.3"/>
                <body pos="0 0 0.08">
                  <joint class="small" axis="0 0 1"/>
                  <geom fromto="0 0 0 0 0 0.05" mass="0.5"/>
                  <body name="payload" pos="0.03 0 0.1">
                    <inertial pos="0 0 0" mass="0.001" diaginertia="1e-6 1e-6 1e-6"/>
                  </body>
                </body>
              </body>
            </body>
          </body>
        </body>
      </body>
    </body>
  </worldbody>
</mujoco>
