# A certificate for a minitaur that trots across ridges.
defaults: [PAC_000]

robot: {name: minitaur}
# A small sigma, since joint rates of 40 rad/s would saturate a network drawn with 2.
prior: {iterations: 60, batch_size: 8, pairs: 6, chunk_size: 1, sigma: 0.03, mu_learning_rate: 0.02}
certificate: {environments: 400, policies: 8}
test: {environments: 150}
untrained_environments: 150
shard_size: 50
