defaults: [Pay]
evaluation: {model: Tuned, seed: 5}
