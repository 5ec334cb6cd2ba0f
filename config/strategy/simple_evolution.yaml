name: simple_evolution
