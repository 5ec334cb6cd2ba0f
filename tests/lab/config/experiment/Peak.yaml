defaults: [{site: local}]
study: peak:STUDY
sweep:
  seeds: [1]
  search: {trials: 4, wave: 2, space: {x: {low: 0, high: 1}}}
