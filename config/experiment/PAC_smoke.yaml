# Every step of PAC_000, too short to learn.
defaults: [PAC_000]

prior: {iterations: 5, batch_size: 4, pairs: 4, chunk_size: 2}
certificate: {environments: 100, policies: 8}
test: {environments: 50}
untrained_environments: 50
shard_size: 50
