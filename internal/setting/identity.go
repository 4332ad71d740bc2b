package setting

import (
	"cmp"
	"fmt"
	"reflect"
	"strconv"
	"strings"

	"github.com/vitshield/vitshield/nn"
)

// Identity returns "kind:key=value,key=value" for every field of a struct that isn't zero, so that two values share a
// name only if they do the same. A field without a key goes by its Go name, and one with the key "-" is left out. A
// model, and a nested value with a method Identity() string, name themselves.
//
// It returns nothing if a part can't be named: a function, a map, a pointer to a struct, or an interface's value that
// lacks that method. Work that was stored for such a value must never be reused.
func Identity(kind string, value any) string {
	fields, ok := nameFields(reflect.Indirect(reflect.ValueOf(value)))
	if !ok {
		return ""
	}
	return strings.TrimSuffix(kind+":"+strings.Join(fields, ","), ":")
}

// OwnIdentity returns the name that a value gives itself with a method Identity() string, or nothing if it has none. A
// method that it only inherits from an embedded field doesn't count, since that knows nothing of the rest of the value.
func OwnIdentity(value any) string {
	named, ok := value.(interface{ Identity() string })
	if !ok {
		return ""
	}
	text := named.Identity()
	if v := reflect.Indirect(reflect.ValueOf(value)); v.Kind() == reflect.Struct {
		for f, part := range v.Fields() {
			if f.Anonymous && part.CanInterface() && OwnIdentity(part.Interface()) == text {
				return ""
			}
		}
	}
	return text
}

// ModelIdentity names a model's weights, precision, preprocessing and hooks, or returns nothing if it has no ID.
func ModelIdentity(m nn.Model) string {
	info := m.Info()
	if info.ID == "" {
		return ""
	}
	return strings.TrimSpace(fmt.Sprintf("%s at %v, %+v %s", info.ID, info.Precision, info.Preprocess, info.Hooks))
}

func nameFields(v reflect.Value) (fields []string, ok bool) {
	for f, value := range v.Fields() {
		key := cmp.Or(f.Tag.Get("key"), f.Name)
		if key == "-" || value.IsZero() {
			continue
		}
		text, ok := name(value)
		if !ok {
			return nil, false
		}
		fields = append(fields, key+"="+text)
	}
	return fields, true
}

func name(v reflect.Value) (text string, ok bool) {
	if v.CanInterface() && (v.Kind() != reflect.Pointer || !v.IsNil()) {
		switch own := v.Interface().(type) {
		case interface{ Identity() string }:
			text = OwnIdentity(own)
			return "(" + text + ")", text != ""
		case nn.Model:
			text = ModelIdentity(own)
			return "(" + text + ")", text != ""
		}
	}
	switch {
	case v.Kind() == reflect.String:
		return strconv.Quote(v.String()), true
	case v.Kind() == reflect.Bool:
		return strconv.FormatBool(v.Bool()), true
	case v.CanInt(): // not by its String method, which may give two values one word
		return strconv.FormatInt(v.Int(), 10), true
	case v.CanUint():
		return strconv.FormatUint(v.Uint(), 10), true
	case v.CanFloat():
		return strconv.FormatFloat(v.Float(), 'g', -1, v.Type().Bits()), true
	case v.Kind() == reflect.Pointer && v.Elem().Kind() != reflect.Struct:
		if v.IsNil() {
			return "nil", true
		}
		return name(v.Elem())
	case v.Kind() == reflect.Struct:
		fields, ok := nameFields(v)
		return "{" + strings.Join(fields, ",") + "}", ok
	case v.Kind() == reflect.Slice, v.Kind() == reflect.Array:
		return nameItems(v)
	}
	return "", false
}

func nameItems(v reflect.Value) (text string, ok bool) {
	items := make([]string, v.Len())
	for i := range items {
		items[i], ok = name(v.Index(i))
		if !ok {
			return "", false
		}
	}
	return "[" + strings.Join(items, ",") + "]", true
}
