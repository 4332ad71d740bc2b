package checkpoint

import (
	"encoding/json"
	"fmt"
)

// MaxClasses is the most classes that a model may have.
const MaxClasses = 1 << 17

// labels is class names by number, which a file may give as a list or as an object.
type labels map[int]string

func (l *labels) UnmarshalJSON(text []byte) error {
	var list []string
	if json.Unmarshal(text, &list) != nil || list == nil {
		return json.Unmarshal(text, (*map[int]string)(l))
	}
	*l = labelsOf(list)
	return nil
}

func labelsOf(names []string) labels {
	l := labels{}
	for i, name := range names {
		l[i] = name
	}
	return l
}

// list returns the names of count classes, with "" for those that have none.
func (l labels) list(count int) ([]string, error) {
	if count < 0 || count > MaxClasses {
		return nil, fmt.Errorf("the number of classes is %d, not from 0 to %d", count, MaxClasses)
	}
	if count == 0 {
		return nil, nil
	}
	names := make([]string, count)
	for i, name := range l {
		if i < 0 || i >= count {
			return nil, fmt.Errorf("label %q has the number %d, but the %d classes count from 0", name, i, count)
		}
		names[i] = name
	}
	return names, nil
}
