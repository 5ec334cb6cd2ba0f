# The dataset configuration of DA-RB's collector.
cameras:
  names: [CentralRGB, LeftRGB, RightRGB]
  width_px: 800
  height_px: 600
  fov_deg: 100
  pitch_deg: -15
routes: {count: 70, length_m: 800}
weathers: [1, 3, 6, 8]
vehicles: [30, 60]
walkers: [50, 100]
steer_noise: {percentage: 20}
pedal_noise: {percentage: 20}
