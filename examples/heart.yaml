# Logistic regression for heart disease, across four real hospitals.
# The data is UCI Heart Disease (Janosi, Steinbrunn, Pfisterer and Detrano). Get the four
# processed.*.data files from https://archive.ics.uci.edu/dataset/45/heart+disease, then:
#   consort simulate examples/heart.yaml --data-dir FOLDER
# To set each hospital alone beside the federation, add --compare.
# To see how the model does at a hospital that took no part, add:
#   --set 'members.external=[zurich]'
data:
  # The files have no header line.
  header: [age, sex, cp, trestbps, chol, fbs, restecg, thalach, exang, oldpeak, slope, ca, thal, num]
  label: num
  negative: [0]
  positive: [1, 2, 3, 4]   # any degree of disease
  categorical: [cp, restecg, slope, thal]
  missing: {chol: [0]}     # some hospitals write 0 where it was not measured
  holdout: {test: 0.2}
model: {type: linear}
simulate:
  sites:
    budapest: {train: processed.hungarian.data}
    cleveland: {train: processed.cleveland.data}
    long-beach: {train: processed.va.data}
    zurich: {train: processed.switzerland.data}
