# The original's episodes, with only that part of each image which its learner keeps.
defaults: [coil_training_dataset, _self_]
cameras: {width_px: 200, height_px: 88, pitch_deg: -13}
