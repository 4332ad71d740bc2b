package checkpoint

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/vitshield/vitshield/internal/jsonfile"
)

// The ends of the names of transformers' classes.
const (
	BackboneClass   = "Model"
	ClassifierClass = "ForImageClassification"
)

// transformersFile is the part of a config.json that every model of transformers has.
type transformersFile struct {
	ModelType     string   `json:"model_type"`
	Architectures []string `json:"architectures"`

	Labels     labels         `json:"id2label,omitempty"`
	LabelIDs   map[string]any `json:"label2id,omitempty"`
	LabelCount *int           `json:"num_labels,omitempty"`
	Problem    string         `json:"problem_type,omitempty"`
}

const multiLabelProblem = "multi_label_classification"

// refusedKeys holds the keys that make transformers compute something else for any model, with the reasons.
var refusedKeys = [][2]string{
	{"auto_map", "it names custom Python code, which can't be run here"},
	{"quantization_config", "save the model unquantised, and load it at int8"},
	{"configuration_files", "it picks another file by the version of transformers"},
	{"per_layer_config", "all layers must be alike"},
	{"pruned_heads", "all layers must be alike"},
	{"is_causal", "every token must see every other"},
}

// Head is what a checkpoint says of its last layer.
type Head struct {
	// Class is the end of the name of transformers' class.
	Class string
	// Classes holds a name, which may be empty, for each output. A backbone has none.
	Classes    []string
	MultiLabel bool
}

// ReadTransformers fills settings, which holds its defaults, from a folder's config.json. The model's class must be
// named by a prefix and then BackboneClass, ClassifierClass or one of others.
func ReadTransformers(fsys fs.FS, settings any, prefix string, others ...string) (Head, error) {
	adapter, err := openAdapter(fsys)
	if err != nil {
		return Head{}, err
	}
	defer adapter.close()
	return ReadConfig(fsys, func(text []byte) (Head, error) {
		var c transformersFile
		var all map[string]any
		err := cmp.Or(jsonfile.Unmarshal(text, settings), jsonfile.Unmarshal(text, &c), jsonfile.Unmarshal(text, &all))
		if err != nil {
			return Head{}, err
		}
		if err := RefuseKeys(all); err != nil {
			return Head{}, err
		}
		h, err := c.head(prefix, append([]string{BackboneClass, ClassifierClass}, others...))
		if err != nil {
			return h, err
		}
		return h.adapted(adapter.outputs())
	})
}

// RefuseKeys reports a key of a transformers config that no model here follows.
func RefuseKeys(config map[string]any) error {
	for _, refused := range refusedKeys {
		if isSet(config[refused[0]]) {
			return fmt.Errorf("%s is not supported: %s", refused[0], refused[1])
		}
	}
	return nil
}

func (c transformersFile) head(prefix string, classes []string) (h Head, err error) {
	h.Class = BackboneClass
	if len(c.Labels) > 0 || c.LabelCount != nil {
		h.Class = ClassifierClass // should that be wrong, the tensors won't fit
	}
	if len(c.Architectures) > 0 {
		h.Class = strings.TrimPrefix(c.Architectures[0], prefix)
		if h.Class == c.Architectures[0] || !slices.Contains(classes, h.Class) {
			return h, fmt.Errorf("architectures names the class %q, which may compute anything: only transformers' own %s are supported",
				c.Architectures[0], prefix+strings.Join(classes, ", "+prefix))
		}
	}
	if !slices.Contains([]string{"", "single_label_classification", multiLabelProblem}, c.Problem) {
		return h, fmt.Errorf("problem_type %q is not supported: only a classifier can be guarded", c.Problem)
	}
	if strings.HasPrefix(h.Class, ClassifierClass) {
		h.Classes, err = c.classes()
	}
	h.MultiLabel = c.Problem == multiLabelProblem
	return h, err
}

// adapted returns the head once an adapter has replaced it by one with so many outputs. Adapters store no names.
func (h Head) adapted(outputs int) (_ Head, err error) {
	if outputs != 0 && outputs != len(h.Classes) {
		h.Class = ClassifierClass
		h.Classes, err = labels{}.list(outputs)
	}
	return h, err
}

func (c transformersFile) classes() ([]string, error) {
	switch {
	case c.Labels != nil && c.LabelCount != nil && len(c.Labels) != *c.LabelCount:
		return nil, fmt.Errorf("num_labels is %d, but id2label has %d", *c.LabelCount, len(c.Labels))
	case c.Labels != nil:
		return c.Labels.list(len(c.Labels))
	case c.LabelCount != nil:
		return c.Labels.list(*c.LabelCount)
	}
	return []string{"LABEL_0", "LABEL_1"}, nil // transformers leaves its default out of the file
}

// TransformersFiles returns the JSON files of a model. Without a Class, h is a plain classifier or backbone.
func TransformersFiles(modelType, prefix string, h Head, settings any, in Input) (Files, error) {
	usual := ClassifierClass
	if len(h.Classes) == 0 {
		usual = BackboneClass
	}
	c := transformersFile{
		ModelType: modelType, Architectures: []string{prefix + cmp.Or(h.Class, usual)},
		Labels: labelsOf(h.Classes), LabelIDs: map[string]any{},
	}
	for i, name := range h.Classes {
		c.LabelIDs[name] = i
	}
	if h.MultiLabel {
		c.Problem = multiLabelProblem
	}
	all, files := map[string]json.RawMessage{}, Files{}
	err := errors.Join(Convert(settings, &all), Convert(c, &all))
	return files, errors.Join(err, files.Add(ConfigFile, all), files.Add(ProcessorFile, in.processor()))
}
