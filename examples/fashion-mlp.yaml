# Two hidden layers, trained by 100 sites, ten at a time, as in McMahan et al. 2017.
# The data is Fashion-MNIST (Xiao, Rasul and Vollgraf; Zalando Research). Get its four .gz files from
# https://github.com/zalandoresearch/fashion-mnist, or install Debian's dataset-fashion-mnist, then:
#   consort simulate examples/fashion-mlp.yaml --data-dir /usr/share/datasets/fashion-mnist
# For sites that each see only two classes, add:
#   --set 'simulate.partition={type: classes, sites: 100, per_site: 2}'
data:
  holdout: {validation: 0}
model:
  type: network
  layers: [flatten, {dense: 200}, relu, {dense: 200}, relu]
strategy: {sites_per_round: 10}
local: {batch_size: 10}
simulate:
  partition: {type: iid, sites: 100}
  train: {inputs: train-images-idx3-ubyte.gz, labels: train-labels-idx1-ubyte.gz}
  test: {inputs: t10k-images-idx3-ubyte.gz, labels: t10k-labels-idx1-ubyte.gz}
