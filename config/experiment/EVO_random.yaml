# The control for EVO_000: as many lifetimes, but every body is drawn by chance.
defaults: [EVO_000]

evolution: {search: random}
transfer: {tasks: []}
