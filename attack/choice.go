package attack

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/vitshield/vitshield/internal/setting"
	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/pixels"
)

// Methods is a table of attacks by name. Start from [Table].
type Methods struct{ setting.Table[*Choice] }

// A Method is a row of [Methods].
type Method = setting.Row[*Choice]

// Row returns a method with a name and a title in plain words. See [Plain] and [Built] for its choice.
func Row(name, title string, choice func() *Choice) Method {
	return Method{Name: name, Help: title, New: func() *Choice {
		c := choice()
		c.Name, c.Title, c.Saving = name, title, &Saving{}
		return c
	}}
}

// With returns a table that has more rows.
func (m Methods) With(rows ...Method) Methods { return Methods{slices.Concat(m.Table, rows)} }

// Parse reads one attack, such as "pgd:eps=2/255,steps=20". Its keys are the flags of the command attack.
func (m Methods) Parse(text string) (*Choice, error) {
	specs, err := setting.Parse(text)
	if err != nil {
		return nil, err
	}
	if len(specs) > 1 {
		return nil, fmt.Errorf("%q gives a setting twice", text)
	}
	return m.Choose(specs[0])
}

// Choose reads a spec, and refuses all that it can without a model. The extra values, which are pointers to structs with
// tagged fields, take the caller's own keys.
func (m Methods) Choose(s setting.Spec, extra ...any) (*Choice, error) {
	s = m.resolve(s)
	c, err := m.Read(s, extra...)
	if err != nil {
		return nil, err
	}
	goal := goalOf(c.Settings)
	for _, key := range []string{"eps", "step"} {
		if text := s.Get(key); text != "" {
			if _, err := ParseBudget(text, goal.Norm); err != nil {
				return nil, fmt.Errorf("%s=%s: %w", key, text, err)
			}
		}
	}
	return c, goal.Storable()
}

// Takes reports whether the method of a spec has a key.
func (m Methods) Takes(s setting.Spec, key string) bool {
	row, err := m.Find(m.resolve(s).Kind)
	return err == nil && slices.ContainsFunc(setting.Keys(row.New()), func(k setting.Key) bool { return k.Name == key })
}

// Help lists the methods, each with its keys and the defaults that don't depend on others.
func (m Methods) Help() string {
	var text strings.Builder
	for _, row := range m.Table {
		c := row.New()
		c.Saving = nil
		fmt.Fprintf(&text, "  %-15s %s\n%17s", row.Name, row.Help, "")
		for _, key := range setting.Keys(c) {
			text.WriteString(strings.TrimSuffix(" "+key.Name+"="+key.Default, "="))
		}
		text.WriteString("\n")
	}
	return text.String() + "Every method also takes scale, noise and jpeg, which act on its result in that order."
}

// resolve reads "kind:variant=v" as the row "kind-v", if there is one.
func (m Methods) resolve(s setting.Spec) setting.Spec {
	row, err := m.Find(s.Kind + "-" + s.Get("variant"))
	if err == nil {
		s = s.Without("variant")
		s.Kind = row.Name
	}
	return s
}

// A Choice is a method with its settings. It becomes an [Attack] once the model is open.
type Choice struct {
	Name, Title string
	// Settings points to the struct that holds the method's own keys.
	Settings any `key:"..."`
	// Source is nil for a method that can't run on another model.
	Source *Source `key:"..."`
	// Saving follows the attack.
	Saving *Saving `key:"..."`
	// Guarded means that the attack is on a guard, which Build needs.
	Guarded bool

	build func(context.Context, Env) (Attack, error)
}

// A Source names the model to attack in place of the one that judges.
type Source struct {
	Surrogate string `key:"surrogate" help:"attack this model instead, and transfer the result"`
}

// Env is what an attack may need beside its settings.
type Env struct {
	Model nn.Model
	// Open opens a surrogate by its hub name or folder.
	Open func(ctx context.Context, name string) (nn.Model, error)
	// Decoder reads the images that settings name.
	Decoder pixels.Decoder
	// Guard is a *detect.Guard, for the methods that need one.
	Guard any
}

// A Recipe is settings that need more than their own values to become an attack. In its Env, the model is the one whose
// gradients the attack will follow.
type Recipe interface {
	Build(ctx context.Context, e Env) (Attack, error)
}

// Built returns the choice of a recipe, which is a pointer to a struct with tagged fields.
func Built(r Recipe) *Choice { return &Choice{Settings: r, Source: &Source{}, build: r.Build} }

// Plain returns the choices of an attack whose tagged fields are its settings, with a as their defaults.
func Plain[A Attack](a A) func() *Choice {
	return func() *Choice {
		own := a
		build := func(_ context.Context, e Env) (Attack, error) {
			if choosy, ok := any(own).(interface{ suits(nn.Info) error }); ok {
				return own, choosy.suits(e.Model.Info())
			}
			return own, nil
		}
		return &Choice{Settings: &own, Source: &Source{}, build: build}
	}
}

// Direct marks a method that takes no surrogate.
func Direct(choice func() *Choice) func() *Choice {
	return func() *Choice {
		c := choice()
		c.Source = nil
		return c
	}
}

// from gives a method a default surrogate.
func from(surrogate string, choice func() *Choice) func() *Choice {
	return func() *Choice {
		c := choice()
		c.Source.Surrogate = surrogate
		return c
	}
}

// NeedsGuard reports whether the attack must be built for each guard.
func (c *Choice) NeedsGuard() bool { return c.Guarded }

// Build opens whatever else the attack needs, and returns it.
func (c *Choice) Build(ctx context.Context, e Env) (Attack, error) {
	if e.Model == nil {
		return nil, errors.New("an attack needs a model")
	}
	if len(e.Model.Info().Classes) == 0 {
		return nil, nn.ErrHeadless
	}
	a, err := c.buildOnSource(ctx, e)
	if err != nil {
		return nil, err
	}
	if *c.Saving != (Saving{}) {
		a = Saved{a, *c.Saving}
	}
	return a, nil
}

func (c *Choice) buildOnSource(ctx context.Context, e Env) (Attack, error) {
	if c.Source == nil || c.Source.Surrogate == "" {
		return c.build(ctx, e)
	}
	surrogate, err := e.surrogate(ctx, c.Source.Surrogate)
	if err != nil {
		return nil, err
	}
	e.Model = surrogate
	a, err := c.build(ctx, e)
	if err != nil {
		return nil, err
	}
	return Transfer{a, surrogate}, nil
}

// surrogate opens a model that can stand in for e's.
func (e Env) surrogate(ctx context.Context, name string) (nn.Model, error) {
	if e.Open == nil {
		return nil, fmt.Errorf("there is no way to open the surrogate %s: set Env.Open", name)
	}
	m, err := e.Open(ctx, name)
	if err != nil {
		return nil, err
	}
	if err := CheckSurrogate(e.Model, m); err != nil {
		return nil, fmt.Errorf("surrogate %s: %w", name, err)
	}
	return m, nil
}
