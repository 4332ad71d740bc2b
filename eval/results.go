package eval

import (
	"image"
	"io"

	"github.com/vitshield/vitshield/internal/jsonfile"
	"github.com/vitshield/vitshield/internal/stats"
	"github.com/vitshield/vitshield/pixels"
)

// Results is what an evaluation found. Slices that follow Rates, or Guards, are in that order.
type Results struct {
	jsonfile.Header
	Settings Settings `json:"settings"`
	Images   Images   `json:"images"`
	// Rates lists the rates of false alarms that the guards were calibrated for. Figures that name no rate are at the first.
	Rates []float64 `json:"rates"`
	// Notes says what a reader must know to trust the figures.
	Notes []string `json:"notes"`

	// Accuracy is the share of clean test images with the right label. It is nil if none had a true label.
	Accuracy *Share `json:"accuracy"`
	// Worst names the attack that gets through the first guard most often, and Through counts the attacked images for which
	// any attack does: wrong and unflagged, at one try.
	Worst   string `json:"worst_attack"`
	Through Share  `json:"through"`

	// Policy is nil unless the suite has one. Attacks are then made on blocked images alone.
	Policy *PolicyResult `json:"policy,omitempty"`

	Guards   []GuardResult   `json:"detectors"`
	Attacks  []AttackResult  `json:"attacks"`
	Defences []DefenceResult `json:"defences"`
	// Examples shows one success of each attack. It is empty unless the suite asks for it, and is not saved.
	Examples []Example `json:"-"`
}

// Settings records the suite.
type Settings struct {
	Release    string            `json:"release"`
	Model      string            `json:"model_id"`
	Precision  string            `json:"precision"`
	Hooks      string            `json:"hooks,omitempty"`
	Preprocess pixels.Preprocess `json:"preprocess"`
	At         string            `json:"at"`
	Seed       uint64            `json:"seed"`
	Sizes      Sizes             `json:"sizes"`
	About      map[string]string `json:"about,omitempty"`
}

// Images lists the files in each part of the split, without the folders of any absolute path.
type Images struct {
	Found  int `json:"found"`
	Copies int `json:"copies"`
	// Wanted is how many images would give figures to rely on, or zero if there were enough.
	Wanted      int      `json:"wanted,omitempty"`
	Fit         []string `json:"fit"`
	Calibration []string `json:"calibration"`
	Test        []string `json:"test"`
}

// A Share is a count out of a total, with the exact 95% interval for its rate.
type Share struct {
	Count int     `json:"count"`
	Of    int     `json:"of"`
	Low   float64 `json:"low"`
	High  float64 `json:"high"`
}

func shareOf(count, of int) Share {
	low, high := stats.Interval(count, of)
	return Share{count, of, low, high}
}

// Rate returns the count over the total, or zero for no total.
func (s Share) Rate() float64 { return float64(s.Count) / float64(max(s.Of, 1)) }

// A GuardResult is how a guard treats images that nobody attacked.
type GuardResult struct {
	Name      string   `json:"name"`
	Rule      string   `json:"rule"`
	Detectors []string `json:"settings"`
	// Deployed means that the guard kept the thresholds of its own calibration.
	Deployed bool `json:"deployed,omitempty"`
	// FalseAlarms, on clean test images, follows Rates.
	FalseAlarms []Share    `json:"false_alarms"`
	Harmless    []Harmless `json:"harmless"`
	// Guarantee is nil unless the guard gives one against patches.
	Guarantee *Guarantee `json:"guarantee,omitempty"`
	// Milliseconds is the median time of a check by this guard alone, decoding aside. It is zero if none was timed.
	Milliseconds float64 `json:"milliseconds"`
}

// Harmless is the false alarms after a harmless change.
type Harmless struct {
	Change      string `json:"change"`
	FalseAlarms Share  `json:"false_alarms"`
}

// An AttackResult is one attack against the model and each guard. Images that the model gets wrong anyway are not attacked.
type AttackResult struct {
	Name     string `json:"name"`
	Title    string `json:"title"`
	Settings string `json:"settings"`
	// Saved and Unseen are those of [Attack].
	Saved  bool `json:"saved,omitempty"`
	Unseen bool `json:"unseen,omitempty"`
	// Against names the guard that the attack knew, if any.
	Against string  `json:"against,omitempty"`
	Sweep   string  `json:"sweep,omitempty"`
	Eps     float64 `json:"eps,omitempty"`
	Norm    string  `json:"norm,omitempty"`
	// Accuracy is out of all the images taken, and Fooled out of those attacked.
	Accuracy Share `json:"accuracy"`
	Fooled   Share `json:"fooled"`
	// Faults counts the images for which the attack had no usable gradient.
	Faults int `json:"faults"`
	// These describe the successes, in [0,1] pixel units.
	MaxLInf   float64 `json:"max_linf"`
	MeanL2    float64 `json:"mean_l2"`
	MeanSteps float64 `json:"mean_steps"`

	// Recovered is the successes for which the first guard offers the true label, or would if it flagged them.
	Recovered Share `json:"recovered"`

	// Detection follows Guards.
	Detection []Detection `json:"detection"`
	Retries   []Retries   `json:"retries,omitempty"`
}

// Detection is one guard against one attack.
type Detection struct {
	Guard string `json:"detector"`
	// Caught is the successes that were flagged, and Through the attacked images that were wrong and unflagged. Both follow Rates.
	Caught  []Share `json:"caught"`
	Through []Share `json:"through"`
	// Curve sets the successes against all clean test images. It is nil without a success.
	Curve *Curve `json:"curve"`
}

// A Curve is an ROC curve and the area under it.
type Curve struct {
	AUC float64 `json:"auc"`
	// Low and High bound a 95% interval for the AUC.
	Low  float64 `json:"low"`
	High float64 `json:"high"`
	// PairedAUC sets the successes against their own originals alone, as the ViTGuard paper does.
	PairedAUC float64 `json:"paired_auc"`
	// FPR and TPR hold the curve's corners.
	FPR []float32 `json:"fpr"`
	TPR []float32 `json:"tpr"`
}

// Retries is the attacked images that got through a guard within some tries.
type Retries struct {
	Guard   string `json:"detector"`
	Tries   int    `json:"tries"`
	Through Share  `json:"through"`
}

// A DefenceResult is the right labels behind a defence.
type DefenceResult struct {
	Name     string `json:"name"`
	Settings string `json:"settings"`
	Clean    Share  `json:"clean"`
	// Attacked is out of the images that each attack was tried on, and Restored out of its successes. Both follow Attacks.
	Attacked []Share `json:"attacked"`
	Restored []Share `json:"restored"`
}

// A PolicyResult is how the first guard serves a policy, beside the model alone.
type PolicyResult struct {
	// Block names the blocked classes, and At is the probability from which the model blocks.
	Block []string `json:"block"`
	At    float64  `json:"at"`
	// Honest is the clean images of other classes that are turned away.
	Honest Outcome `json:"honest_turned_away"`
	// These are the blocked images that get in: as they are, under each trick, and under each of Attacks.
	Plain   Outcome   `json:"plain_get_in"`
	Tricks  []Outcome `json:"tricks_get_in"`
	Attacks []Outcome `json:"attacks_get_in"`
}

// An Outcome is the share of some images that meet one fate, with the model alone and with the guard.
type Outcome struct {
	Name  string `json:"name"`
	Title string `json:"title"`
	Model Share  `json:"model"`
	Guard Share  `json:"guard"`
}

// An Example is one successful attack, and what the first guard made of it.
type Example struct {
	Attack, Path, Label, Answer string
	Flagged                     bool
	// Change is the difference between the two images about mid-grey, stretched to full contrast.
	Clean, Attacked, Change image.Image
}

var resultsHeader = jsonfile.Header{Format: "vitshield eval results", Version: 2}

// Write writes the results as JSON.
func (r *Results) Write(w io.Writer) error { return jsonfile.Write(w, r) }

// ReadResults reads what Write wrote.
func ReadResults(r io.Reader) (*Results, error) {
	results := new(Results)
	if err := jsonfile.Read(r, resultsHeader, results); err != nil {
		return nil, err
	}
	return results, nil
}
