package eval

import (
	"fmt"
	"reflect"
	"strings"

	"github.com/vitshield/vitshield/nn"
)

// describe lists an attack's exported settings, so that a changed default shows in the report and is never served from the store.
func describe(v reflect.Value) string {
	if !v.IsValid() {
		return "none"
	}
	if v.Kind() == reflect.Interface {
		return describe(v.Elem())
	}
	if v.Kind() == reflect.Pointer && v.IsNil() {
		return "none"
	}
	if model, ok := v.Interface().(nn.Model); ok {
		return Identify(model)
	}
	var parts []string
	switch v.Kind() {
	case reflect.Pointer:
		return describe(v.Elem())
	case reflect.Func:
		return "func"
	case reflect.Slice:
		for i := range v.Len() {
			parts = append(parts, describe(v.Index(i)))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	case reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() && !value.IsZero() {
				parts = append(parts, field.Name+": "+describe(value))
			}
		}
		return v.Type().Name() + "{" + strings.Join(parts, ", ") + "}"
	}
	return fmt.Sprint(v)
}
