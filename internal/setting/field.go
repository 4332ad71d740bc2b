package setting

import (
	"encoding"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// A Key describes one setting, for a flag or a help text.
type Key struct {
	Name, Help string
	// Default is empty for a zero value.
	Default string
	// Switch means that the key alone, without a value, turns it on.
	Switch bool
	// Choices lists the words that it takes, if it takes only some.
	Choices []string
}

// Keys lists the settings of some values, which are pointers to structs. What they hold now counts as the default.
func Keys(values ...any) (keys []Key) {
	for _, f := range fieldsOf(values) {
		key := Key{Name: f.key(), Help: f.tag.Get("help"), Choices: f.choices()}
		key.Switch = f.value.Type() == reflect.TypeFor[bool]() || f.value.Type() == reflect.TypeFor[*bool]()
		if !f.value.IsZero() {
			key.Default = show(reflect.Indirect(f.value))
		}
		keys = append(keys, key)
	}
	return keys
}

// show writes a number of 8-bit levels as people do, 8/255, unless it is as short in decimals.
func show(v reflect.Value) string {
	text := fmt.Sprint(v)
	if v.CanFloat() && len(text) > len("255/255") {
		if levels := math.Round(255 * v.Float()); float32(levels/255) == float32(v.Float()) {
			return fmt.Sprint(levels, "/255")
		}
	}
	return text
}

// Apply gives each of a spec's settings to the first of the values, which are pointers to structs, that has its key. It
// refuses any other key, since ignoring one would report one thing under the name of another. Then it calls Validate on
// each value that has that method.
//
// A field is a bool, a number, a string, an [encoding.TextUnmarshaler], or a pointer to one, which stays nil unless it is
// set. A float may be a fraction, such as 8/255. The tags min and max bound a number, and oneof lists a string's words.
// A field with the key "..." points to a struct with further settings.
func Apply(s Spec, values ...any) error {
	fields := fieldsOf(values)
	for _, setting := range s.Settings {
		i := slices.IndexFunc(fields, func(f field) bool { return f.key() == setting.Key })
		if i < 0 {
			return unknownKey(s.Kind, setting.Key, fields)
		}
		if err := fields[i].set(setting.Value); err != nil {
			return fmt.Errorf("%s=%s: %w", setting.Key, setting.Value, err)
		}
	}
	for _, value := range withNested(values) {
		if v, ok := value.(interface{ Validate() error }); ok {
			if err := v.Validate(); err != nil {
				return err
			}
		}
	}
	return nil
}

func unknownKey(kind, key string, fields []field) error {
	if len(fields) == 0 {
		return fmt.Errorf("%s has no setting %q, nor any other", kind, key)
	}
	var names []string
	for _, f := range fields {
		names = append(names, f.key())
	}
	return fmt.Errorf("%s has no setting %q: it has %s", kind, key, strings.Join(names, ", "))
}

// A field is a tagged field of a settings value.
type field struct {
	tag   reflect.StructTag
	value reflect.Value
}

func (f field) key() string { return f.tag.Get("key") }

func (f field) choices() []string { return strings.Fields(f.tag.Get("oneof")) }

// fieldsOf finds the tagged fields, those of embedded structs included.
func fieldsOf(values []any) (fields []field) {
	for _, value := range withNested(values) {
		v := reflect.ValueOf(value).Elem()
		for _, f := range reflect.VisibleFields(v.Type()) {
			if key := f.Tag.Get("key"); key != "" && key != "-" && key != nested {
				fields = append(fields, field{f.Tag, v.FieldByIndex(f.Index)})
			}
		}
	}
	return fields
}

// nested is the key of a field that points to further settings, if it isn't nil.
const nested = "..."

func withNested(values []any) (all []any) {
	for _, value := range values {
		all = append(all, value)
		for f, v := range reflect.ValueOf(value).Elem().Fields() {
			if f.Tag.Get("key") == nested && !v.IsNil() {
				all = append(all, withNested([]any{v.Interface()})...)
			}
		}
	}
	return all
}

func (f field) set(text string) error {
	v := f.value
	if v.Kind() == reflect.Pointer {
		v.Set(reflect.New(v.Type().Elem()))
		v = v.Elem()
	}
	if u, ok := v.Addr().Interface().(encoding.TextUnmarshaler); ok {
		return u.UnmarshalText([]byte(text))
	}
	switch {
	case v.Kind() == reflect.String:
		return f.setWord(v, text)
	case v.Kind() == reflect.Bool:
		on, err := strconv.ParseBool(text)
		if err != nil {
			return errors.New("give true or false")
		}
		v.SetBool(on)
		return nil
	case v.CanInt():
		n, err := strconv.ParseInt(text, 10, v.Type().Bits())
		if err != nil {
			return errors.New("give a whole number")
		}
		v.SetInt(n)
		return f.checkBounds(float64(n))
	case v.CanUint():
		n, err := strconv.ParseUint(text, 10, v.Type().Bits())
		if err != nil {
			return errors.New("give a whole number, 0 or more")
		}
		v.SetUint(n)
		return f.checkBounds(float64(n))
	}
	x, err := ParseNumber(text)
	if err != nil || v.OverflowFloat(x) {
		return errNumber
	}
	v.SetFloat(x)
	return f.checkBounds(x)
}

func (f field) setWord(v reflect.Value, text string) error {
	if choices := f.choices(); len(choices) > 0 {
		text = strings.ToLower(text)
		if !slices.Contains(choices, text) {
			return fmt.Errorf("use %s", strings.Join(choices, " or "))
		}
	}
	v.SetString(text)
	return nil
}

func (f field) checkBounds(x float64) error {
	if least, err := ParseNumber(f.tag.Get("min")); err == nil && x < least {
		return fmt.Errorf("give %s or more", f.tag.Get("min"))
	}
	if most, err := ParseNumber(f.tag.Get("max")); err == nil && x > most {
		return fmt.Errorf("give %s or less", f.tag.Get("max"))
	}
	return nil
}

var errNumber = errors.New("give a number, such as 0.03 or 8/255")

// ParseNumber reads a finite number, which may be a fraction.
func ParseNumber(text string) (float64, error) {
	top, bottom, fraction := strings.Cut(text, "/")
	if !fraction {
		bottom = "1"
	}
	a, errA := strconv.ParseFloat(strings.TrimSpace(top), 64)
	b, errB := strconv.ParseFloat(strings.TrimSpace(bottom), 64)
	if errA != nil || errB != nil || math.IsNaN(a/b) || math.IsInf(a/b, 0) {
		return 0, errNumber
	}
	return a / b, nil
}
