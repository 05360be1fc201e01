# Logistic regression, with odds ratios and their intervals. The data is generated: see README.md.
name: clinics-regression
data: {label: readmitted, group: patient, holdout: {test: 0.2}}
model: {type: linear}
simulate:
  sites: {north: {train: north.csv}, south: {train: south.csv}, east: {train: east.csv}, west: {train: west.csv}}
