# Boosted trees that go from clinic to clinic, each adding two. The data is generated: see README.md.
name: clinics-ring
data: {label: readmitted, group: patient, holdout: {test: 0.2}}
model: {type: boost, trees: 64, depth: 3}
strategy: {type: ring, trees_per_visit: 2}
simulate:
  sites: {north: {train: north.csv}, south: {train: south.csv}, east: {train: east.csv}, west: {train: west.csv}}
