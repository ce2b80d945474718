package plugin_test

import (
	"fmt"
	"testing"

	"github.com/farnode/farnode/provider/plugin"
)

func TestTextIsEmptyWhereThereIsNoString(t *testing.T) {
	o := plugin.Object{"a": map[string]any{"text": "yes", "number": int64(1)}}
	for _, c := range []struct {
		fields []string
		want   string
	}{
		{[]string{"a", "text"}, "yes"},
		{[]string{"a", "number"}, ""},
		{[]string{"a", "text", "deeper"}, ""},
		{[]string{"absent", "text"}, ""},
	} {
		if got := o.Text(c.fields...); got != c.want {
			t.Errorf("%v: got %q, want %q", c.fields, got, c.want)
		}
	}
}

func TestChangingAnItemChangesTheObject(t *testing.T) {
	o := plugin.Object{"list": []any{map[string]any{}, "no object", plugin.Object{}}}
	for _, item := range o.Items("list") {
		item.Set(1, "a", "b")
	}
	if got, want := fmt.Sprint(o), "map[list:[map[a:map[b:1]] no object map[a:map[b:1]]]]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
