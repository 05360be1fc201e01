# Boosted trees, stopped when the validation loss no longer falls. The data is generated: see README.md.
name: clinics-boost
data: {label: readmitted, group: patient, holdout: {test: 0.2}}
model: {type: boost, trees: 300, depth: 3}
stop: {patience: 20}
simulate:
  sites: {north: {train: north.csv}, south: {train: south.csv}, east: {train: east.csv}, west: {train: west.csv}}
