package fit

import (
	"math"
	"testing"
)

func TestABriefFitFavoursOnlyChangedHarmlessImages(t *testing.T) {
	examples := []Example{
		{Class: CleanClass, Values: []float32{0}},
		{Class: "soft", Values: []float32{1}},
		{Class: noisyClass, Values: []float32{2}},
		{Class: "faint", Attack: true, Values: []float32{3}},
	}
	full, err := (&Study{}).Regress(t.Context(), examples, nil)
	if err != nil {
		t.Fatal(err)
	}
	brief, err := (&Study{Brief: true}).Regress(t.Context(), examples, nil)
	if err != nil {
		t.Fatal(err)
	}
	for i, want := range []float64{0, 2, 4, 0} {
		before, after := full.Classes[i].Weights, brief.Classes[i].Weights
		if after[0] != before[0] || math.Abs(float64(after[1]-before[1])-want) > 1e-5 {
			t.Errorf("the class %s has the weights %v in a brief fit, and %v in a full one", full.Classes[i].Name, after, before)
		}
	}
}
