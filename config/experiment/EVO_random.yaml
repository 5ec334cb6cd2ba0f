# The control for EVO_000: as many lifetimes, but every body is drawn at random.
defaults: [EVO_000]

evolution: {search: random}
transfer: {tasks: []}
