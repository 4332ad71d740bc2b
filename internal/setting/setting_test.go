package setting

import (
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/vitshield/vitshield/nn"
)

type budget struct {
	Eps float32 `key:"eps" help:"the budget" max:"1"`
}

type sample struct {
	budget
	Steps     int          `key:"steps" min:"1"`
	Seed      *uint64      `key:"seed"`
	Early     bool         `key:"early"`
	Loss      string       `key:"loss" oneof:"ce dlr"`
	Precision nn.Precision `key:"precision"`
	Note      string
	Progress  func() `key:"-"`
	Custom    func()
	Inner     any
}

func (s sample) Validate() error {
	if s.Steps == 13 {
		return errors.New("unlucky")
	}
	return nil
}

var samples = Table[*sample]{
	{Name: "few", New: func() *sample { return &sample{Steps: 2, Loss: "ce"} }},
	{Name: "many", New: func() *sample { return &sample{Steps: 50, Loss: "ce"} }},
}

func read(text string, extra ...any) (*sample, error) {
	specs, err := Parse(text)
	if err != nil {
		return nil, err
	}
	return samples.Read(specs[0], extra...)
}

func TestRead(t *testing.T) {
	var extra struct {
		As string `key:"as"`
	}
	got, err := read("Many: eps=8/255, seed=0,early,loss=DLR,precision=int8,as=Mine", &extra)
	if err != nil {
		t.Fatal(err)
	}
	want := sample{budget: budget{8.0 / 255}, Steps: 50, Seed: new(uint64(0)), Early: true, Loss: "dlr", Precision: nn.Int8}
	if diff := cmp.Diff(want, *got, cmp.AllowUnexported(sample{})); diff != "" || extra.As != "Mine" {
		t.Errorf("as=%s, and (-want +got):\n%s", extra.As, diff)
	}
}

func TestReadRefuses(t *testing.T) {
	for text, want := range map[string]string{
		"some": "one of few, many", "few:note=x": "it has eps, steps", "few:steps=0": "1 or more", "few:steps=1.5": "whole",
		"few:eps=2": "1 or less", "few:eps=NaN": "a number", "few:eps=1/0": "a number", "few:eps=-1e60": "a number",
		"few:seed=-1": "0 or more", "few:early=maybe": "true or false", "few:loss=hinge": "ce or dlr",
		"few:steps=13": "unlucky", "few:steps=": "key=value", "few,many": "repeat the flag",
	} {
		if _, err := read(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestParseSweeps(t *testing.T) {
	specs, err := Parse("k:a=1,b=x,a=2")
	if err != nil || len(specs) != 2 || specs[0].String() != "k:a=1,b=x" || specs[1].Without("b").String() != "k:a=2" {
		t.Errorf("got %v, %v", specs, err)
	}
}

func TestKeys(t *testing.T) {
	want := []Key{
		{Name: "eps", Help: "the budget"}, {Name: "steps"}, {Name: "seed"}, {Name: "early", Switch: true},
		{Name: "loss", Default: "ce", Choices: []string{"ce", "dlr"}}, {Name: "precision"},
	}
	if got := Keys(&budget{8.0 / 255})[0].Default; got != "8/255" {
		t.Errorf("eight levels are shown as %s", got)
	}
	if diff := cmp.Diff(want, samples.Keys(), cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

type named string

func (n named) Identity() string { return string(n) }

type model struct {
	nn.Model
	id string
}

func (m model) Info() nn.Info { return nn.Info{ID: m.id} }

func TestIdentity(t *testing.T) {
	seen := map[string]bool{"": true}
	for _, s := range []sample{
		{}, {Steps: 1}, {budget: budget{0.1}}, {budget: budget{0.10000001}}, {Seed: new(uint64(0))},
		{Loss: "ce", Note: "a"}, {Loss: `ce",Note="a`}, {Inner: named("a")}, {Inner: named("b")},
		{Inner: model{id: "a"}}, {Inner: model{id: "b"}},
	} {
		name := Identity("k", s)
		if seen[name] {
			t.Errorf("%+v has the name %q, which is empty or taken", s, name)
		}
		seen[name] = true
	}
	for _, s := range []sample{{Custom: func() {}}, {Inner: 3}, {Inner: named("")}, {Inner: model{}}} {
		if name := Identity("k", s); name != "" {
			t.Errorf("%+v can't be named, but got %q", s, name)
		}
	}
	if got := Identity("k", &sample{Steps: 3, Early: true, Progress: func() {}}); got != "k:steps=3,early=true" {
		t.Errorf("got %q", got)
	}
}
