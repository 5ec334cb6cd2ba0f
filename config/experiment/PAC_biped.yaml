# A certificate for a biped that follows a leader by force.
defaults: [PAC_000]

robot: {name: biped}
prior: {iterations: 600, batch_size: 8, pairs: 100, chunk_size: 2, sigma: 0.3, mu_learning_rate: 0.1, logvar_learning_rate: 0.05}
certificate: {environments: 1000, policies: 20}
test: {environments: 1000}
shard_size: 500
