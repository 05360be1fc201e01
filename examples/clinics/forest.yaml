# A random forest. The data is generated: see README.md.
name: clinics-forest
data: {label: readmitted, group: patient, holdout: {test: 0.2}}
model: {type: forest, trees: 200, min_leaf_rows: 5}
simulate:
  sites: {north: {train: north.csv}, south: {train: south.csv}, east: {train: east.csv}, west: {train: west.csv}}
