# Four clinics predict readmission together. The data is generated: see README.md.
name: clinics
data:
  label: readmitted
  group: patient
  holdout: {validation: 0.1, test: 0.2}
model:
  type: network
  layers: [{dense: 16}, relu]
stop: {rounds: 100}
simulate:
  sites:
    north: {train: north.csv}
    south: {train: south.csv}
    east: {train: east.csv}
    west: {train: west.csv}
