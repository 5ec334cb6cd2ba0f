defaults: [Pay]
init_from: Pay
seed: 1
algo: {learning_rate: 1.0e-6}
