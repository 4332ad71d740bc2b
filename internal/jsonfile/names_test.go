package jsonfile

import "testing"

func TestNamesGoBothWays(t *testing.T) {
	names, value := Names[uint8]{"side", []string{"left", "right"}}, uint8(0)
	if err := names.Unmarshal(&value, []byte("Right")); err != nil || value != 1 {
		t.Errorf("Right was read as %d, with the error %v", value, err)
	}
	if text, err := names.Marshal(1); err != nil || string(text) != "right" {
		t.Errorf("1 was written as %q, with the error %v", text, err)
	}
	if err := names.Unmarshal(&value, []byte("up")); err == nil || err.Error() != `unknown side "up": choose from left, right` {
		t.Errorf("an unknown name gave the error %v", err)
	}
	if _, err := names.Marshal(2); err == nil || names.Name(2) != "side(2)" {
		t.Errorf("an unknown value is called %q, and gave the error %v", names.Name(2), err)
	}
}
