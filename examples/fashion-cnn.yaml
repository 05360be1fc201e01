# Two convolutions, trained by 100 sites, ten at a time, as in McMahan et al. 2017.
# The data is Fashion-MNIST (Xiao, Rasul and Vollgraf; Zalando Research). Get its four .gz files from
# https://github.com/zalandoresearch/fashion-mnist, or install Debian's dataset-fashion-mnist, then:
#   consort simulate examples/fashion-cnn.yaml --data-dir /usr/share/datasets/fashion-mnist
data:
  holdout: {validation: 0}
model:
  type: network
  layers: [{conv2d: {filters: 32, kernel: 5, padding: same}}, relu, {max_pool: 2},
           {conv2d: {filters: 64, kernel: 5, padding: same}}, relu, {max_pool: 2},
           flatten, {dense: 512}, relu]
strategy: {sites_per_round: 10}
local: {batch_size: 50}
evaluate: {every: 5}
stop: {rounds: 10}
simulate:
  partition: {type: iid, sites: 100}
  train: {inputs: train-images-idx3-ubyte.gz, labels: train-labels-idx1-ubyte.gz}
  test: {inputs: t10k-images-idx3-ubyte.gz, labels: t10k-labels-idx1-ubyte.gz}
