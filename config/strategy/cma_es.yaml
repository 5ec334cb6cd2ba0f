name: cma_es
