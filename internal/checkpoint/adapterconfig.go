package checkpoint

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"

	"github.com/vitshield/vitshield/internal/jsonfile"
)

// adapterConfig is peft's adapter_config.json.
type adapterConfig struct {
	Kind       string             `json:"peft_type"`
	Rank       float64            `json:"r"`
	Alpha      float64            `json:"lora_alpha"`
	Ranks      map[string]float64 `json:"rank_pattern"`
	Alphas     map[string]float64 `json:"alpha_pattern"`
	Stabilised bool               `json:"use_rslora"`
	DoRA       bool               `json:"use_dora"`
	Start      any                `json:"init_lora_weights"`
	Base       struct {
		Class   string `json:"base_model_class"`
		Library string `json:"parent_library"`
	} `json:"auto_mapping"`
}

// adapterKeys lists the keys that adapterConfig follows, that only training reads, or that say which layers have
// tensors, as the tensors themselves do. Any other key must be unset, so that a newer kind of adapter is refused.
var adapterKeys = []string{
	"peft_type", "r", "lora_alpha", "rank_pattern", "alpha_pattern", "use_rslora", "use_dora", "init_lora_weights",
	"auto_mapping", "base_model_name_or_path", "revision", "peft_version", "task_type", "inference_mode", "lora_dropout",
	"eva_config", "megatron_core", "qalora_group_size", "runtime_config",
	"target_modules", "exclude_modules", "layers_to_transform", "layers_pattern", "modules_to_save", "bias",
}

// plainStarts lists the ways to begin an adapter that leave the base model's weights as they are.
var plainStarts = []any{nil, true, false, "gaussian", "eva", "orthogonal"}

var libraryModule = regexp.MustCompile(`^$|^(transformers|timm)\.models\.`)

func parseAdapterConfig(text []byte) (adapterConfig, error) {
	c := adapterConfig{Rank: 8, Alpha: 8}
	var all map[string]any
	if err := cmp.Or(jsonfile.Unmarshal(text, &c), jsonfile.Unmarshal(text, &all)); err != nil {
		return c, err
	}
	const remedy = "save the model that peft's merge_and_unload returns"
	switch {
	case c.Kind != "LORA":
		return c, fmt.Errorf("peft_type %q is not supported, only LORA: %s", c.Kind, remedy)
	case !slices.Contains(plainStarts, c.Start):
		return c, fmt.Errorf("init_lora_weights %v is not supported, since it changes the base model too: %s", c.Start, remedy)
	case !libraryModule.MatchString(c.Base.Library):
		return c, fmt.Errorf("auto_mapping names the custom class %s, whose Python code can't be run here", c.Base.Class)
	}
	for _, key := range slices.Sorted(maps.Keys(all)) {
		if isSet(all[key]) && !slices.Contains(adapterKeys, key) {
			return c, fmt.Errorf("%s is not supported: %s", key, remedy)
		}
	}
	return c, nil
}

func (c adapterConfig) rankAndScale(module string) (int, float32, error) {
	rank, rankErr := settingFor(module, "rank_pattern", c.Ranks, c.Rank)
	alpha, alphaErr := settingFor(module, "alpha_pattern", c.Alphas, c.Alpha)
	if rank < 1 {
		return 0, 0, fmt.Errorf("r is %g, not at least 1", rank)
	}
	divisor := rank
	if c.Stabilised {
		divisor = math.Sqrt(rank)
	}
	return Floor(rank), float32(alpha / divisor), cmp.Or(rankErr, alphaErr)
}

// settingFor returns the value of the pattern that matches the end of a module's name, or else the usual one.
func settingFor(module, key string, patterns map[string]float64, usual float64) (float64, error) {
	found := map[float64]bool{}
	for pattern, value := range patterns {
		matches, err := regexp.MatchString(`^(.*\.)?(`+pattern+`)$`, module)
		if err != nil {
			return usual, fmt.Errorf("%s: %w", key, err)
		}
		if matches {
			usual, found[value] = value, true
		}
	}
	if len(found) > 1 {
		return usual, fmt.Errorf("%s gives it more than one value", key)
	}
	return usual, nil
}
