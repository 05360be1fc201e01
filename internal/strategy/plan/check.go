package plan

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"

	"github.com/consort-fl/consort/internal/data"
	"github.com/consort-fl/consort/internal/fault"
	"github.com/consort-fl/consort/internal/job"
)

// ErrNothingToLearn matches the errors of NothingToLearn.
var ErrNothingToLearn = errors.New("nothing to learn")

type nothingToLearn struct{ error }

func (e nothingToLearn) Unwrap() error      { return e.error }
func (nothingToLearn) Is(target error) bool { return target == ErrNothingToLearn }

// NothingToLearn is the job's Errorf, for training rows on which no model can beat a constant.
func NothingToLearn(j *job.Job, key, format string, args ...any) error {
	return nothingToLearn{j.Errorf(key, format, args...)}
}

// checkKind refuses a strategy that cannot take the kind of rows that the sites hold.
func checkKind(j *job.Job, schema *data.Schema) error {
	switch strategy := j.Strategy.Type; {
	case schema.Sparse == nil && strategy == job.ParameterServer:
		return j.Errorf("strategy", "parameter_server trains on LibSVM files, and the sites hold none; set strategy: newton or fedavg")
	case schema.Sparse == nil:
	case !j.NamesStrategy() && j.Model.Type == job.Linear && strategy != job.ParameterServer:
		return j.Errorf("strategy", "is missing, and the sites hold LibSVM files, which the job must say before they approve it; "+
			"add data.format: libsvm, or strategy: parameter_server")
	case !j.Descends() && schema.Sparse.Width > data.MaxColumns:
		return j.Errorf("strategy", "%s takes each index as a column, and indices up to %d are past its limit of %d; train a linear model with strategy: parameter_server",
			strategy, schema.Sparse.Width, data.MaxColumns)
	}
	return nil
}

// checkSettings refuses settings that do not apply to the task, which the data has now decided.
func checkSettings(j *job.Job, schema *data.Schema) error {
	task := schema.Task()
	m, isRegression := j.Model.Settled(task), task == job.Regression
	if m.Loss != "" && (m.Loss == job.Squared) != isRegression && (isRegression || !j.Descends()) {
		return j.Errorf("model.loss", "%s does not fit a %s task; remove it, or set data.task", m.Loss, task)
	}
	if m.Criterion != "" && (m.Criterion == job.Variance) != isRegression {
		return j.Errorf("model.criterion", "%s does not fit a %s task; remove it, or set data.task", m.Criterion, task)
	}
	if n, err := strconv.Atoi(m.FeaturesPerSplit); err == nil && n > len(schema.RawColumns()) {
		return j.Errorf("model.features_per_split", "is %d, but the data has %d columns; lower it", n, len(schema.RawColumns()))
	}
	if j.Evaluate.Threshold != 0 && task != job.Binary {
		return j.Errorf("evaluate.threshold", "applies only to a binary task, and this one is %s; remove it", task)
	}
	metrics := job.MetricsOf(task)
	if err := CheckCoalition(j, task); err != nil {
		return err
	}
	for i, name := range j.Evaluate.Metrics {
		if !slices.Contains(metrics, name) {
			return j.Errorf(fmt.Sprint("evaluate.metrics.", i), "%s does not apply to a %s task; choose from %s", name, task, fault.List(metrics))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(j.Stop.Target)) {
		if name != job.TrainLoss && !slices.Contains(metrics, name) {
			return j.Errorf("stop.target."+name, "does not apply to a %s task; choose from %s", task, fault.List(metrics))
		}
	}
	for key, local := range j.Locals() {
		if task != job.Regression && local.Optimizer.Damped && j.Given(key+".optimizer.damped") {
			return j.Errorf(key+".optimizer.damped", "applies only to regression, and this task is %s; remove it", task)
		}
		if err := checkClassWeight(j, key+".class_weight", &local.ClassWeight, schema); err != nil {
			return err
		}
	}
	return nil
}

// CheckCoalition refuses a valuation by a metric of another task.
func CheckCoalition(j *job.Job, task job.Task) error {
	if c, metrics := j.Coalition, job.RankingMetricsOf(task); c != nil && c.Metric != "" && !slices.Contains(metrics, c.Metric) {
		return fault.Input("--metric %s does not apply to a %s task; choose from %s", c.Metric, task, fault.List(metrics))
	}
	return nil
}

func checkClassWeight(j *job.Job, key string, setting *job.ClassWeight, schema *data.Schema) error {
	if setting.IsSet() && schema.Task() == job.Regression {
		return j.Errorf(key, "does not apply to regression; remove it")
	}
	seen := map[int]bool{}
	for _, name := range slices.Sorted(maps.Keys(setting.Of)) {
		class := classIndex(schema.Classes, name)
		if class < 0 {
			return j.Errorf(key+"."+name, "is not a class; choose from %s", fault.List(schema.Classes))
		}
		if seen[class] {
			return j.Errorf(key+"."+name, "names the class %s a second time; keep one", fault.Quote(schema.Classes[class]))
		}
		seen[class] = true
	}
	return nil
}

func (a *Agreed) checkRows(schema *data.Schema) error {
	j := a.Job
	if j.Stop.Rounds == 0 {
		return nil
	}
	if a.Census.Rows(data.Train) == 0 {
		return NothingToLearn(j, "", "no site has a row to train on; give one a train file, or lower data.holdout")
	}
	var absent []string
	for k, rows := range a.ClassRows {
		if rows == 0 {
			absent = append(absent, schema.Classes[k])
		}
	}
	if len(absent) > 0 && len(a.ClassRows)-len(absent) < 2 {
		return NothingToLearn(j, "data.label", "%s has one class in the training rows of all sites together, so there is nothing to learn; "+
			"they hold no %s; add such rows, or lower data.holdout", fault.Quote(schema.Rules.Label), fault.List(absent))
	}
	if len(absent) > 0 {
		a.Warn("no training row is of the class %s, so the model cannot learn it", fault.List(absent))
	}
	if j.Model.GivesScores(schema.Task()) {
		a.Warn("the %s loss gives scores that rank and decide, but are no probabilities, so log_loss, brier and calibration mean little", j.Model.Loss)
	}
	a.checkOverrides()
	for _, local := range j.Locals() {
		if local.ClassWeight.IsSet() {
			a.Warn("class_weight inflates the predicted risks of the classes that it favours: read them as scores, not as probabilities")
		}
	}
	return nil
}

func (a *Agreed) checkOverrides() {
	trainers := a.Census.TrainingSites()
	for _, site := range slices.Sorted(maps.Keys(a.Job.Members.Overrides)) {
		if _, trains := slices.BinarySearch(trainers, site); !trains {
			a.Warn("members.overrides has no effect at %s, which has no training rows", fault.Quote(site))
		}
	}
}

// checkParts warns of a part with more readers than another of its cut. Equal numbers may be those of several sources.
func (a *Agreed) checkParts(readers map[job.Part][]string) {
	inOrder := func(a, b job.Part) int { return cmp.Or(cmp.Compare(a.Of, b.Of), cmp.Compare(a.Number, b.Number)) }
	for _, part := range slices.SortedFunc(maps.Keys(readers), inOrder) {
		next := job.Part{Number: part.Number%part.Of + 1, Of: part.Of}
		if len(readers[part]) > len(readers[next]) {
			a.Warn("part %v is read by %s, and part %v by %s, so some rows are left out or count twice; give each part of a source to one site",
				part, fault.List(readers[part]), next, cmp.Or(fault.List(readers[next]), "no site"))
		}
	}
}

func (a *Agreed) checkEncoding(schema *data.Schema, moments *data.Moments) error {
	if schema.Task() == job.Regression && schema.Target.Scale == 0 {
		return NothingToLearn(a.Job, "data.label", "%s is %v in every training row of every site, so there is nothing to learn; is it the right column?",
			fault.Quote(schema.Rules.Label), schema.Target.Mean)
	}
	rows := a.Census.Rows(data.Train)
	for i, feature := range schema.Features {
		switch name := fault.Quote(feature.Name); {
		case feature.Categorical && 10*moments.Counts[i] > rows && !schema.Lists(i):
			a.Warn("in %d%% of the rows the column %s holds a value that is too rare for any site to report, and these count as one category; "+
				"if it is an identifier or a date, put it in data.drop, or else list its values in data.categorical", 100*moments.Counts[i]/rows, name)
		case len(feature.Categories) >= 100 && rows < 30*int64(len(feature.Categories)) && !schema.Lists(i):
			a.Warn("the column %s has %d values in %d rows; if it is an identifier, put it in data.group or data.drop", name, len(feature.Categories), rows)
		case !feature.Categorical && moments.Counts[i] > 0 && feature.Scaling.Scale > 0 && feature.Scaling.Scale < 1e-4*math.Abs(feature.Scaling.Mean):
			a.Warn("the column %s varies little for its size, and numbers are held to about 7 digits, so much of its detail is lost; "+
				"subtract a constant from it in the files", name)
		case !feature.Categorical && moments.Counts[i] == 0:
			a.Warn("the column %s is empty in every training row, so the model ignores it", name)
		}
	}
	if schema.InputShape()[0] == 0 {
		return NothingToLearn(a.Job, "", "every column is empty in the training rows; check data.missing and data.use")
	}
	return nil
}
