# A certificate for a minitaur that trots across ridges.
defaults: [PAC_000]

robot: {name: minitaur}
prior: {iterations: 40, batch: 8, pairs: 6, chunk_size: 1, mu_rate: 1, logvar_rate: 0.01}
certificate: {environments: 400, policies: 8}
test: {environments: 150}
untrained_environments: 150
shard_size: 50
