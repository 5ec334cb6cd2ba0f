name: neat
