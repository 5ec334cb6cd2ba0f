defaults: [CartPole]
env: {id: "paying:Paying", arguments: {path: bonus.txt}}
algo: {total_samples: 512, epochs: 1, network: {hidden_sizes: [4]}}
evaluation: {episodes: 3}
site: {workers: 1, restarts: 0}
