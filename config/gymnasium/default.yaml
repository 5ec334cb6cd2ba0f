# @package _global_
study: gymnasium

evaluation:
  episodes: 100
