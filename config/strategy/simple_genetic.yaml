name: simple_genetic
