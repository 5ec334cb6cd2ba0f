# Small images and short routes, for learning on a CPU.
cameras:
  names: [CentralRGB]
  width_px: 128
  height_px: 48
  pitch_deg: -5
routes: {count: 400, length_m: 250}
vehicles: [30, 60]
walkers: [50, 100]
top_speed_kmh: 25
record_every: 4
# The original's noise moves this car by less than half a metre.
steer_noise: {percentage: 60, intensity: 16, limit: 1.0}
pedal_noise: {percentage: 20}
