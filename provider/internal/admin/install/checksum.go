package install

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/farnode/farnode/provider/config"
)

// restartChecksum changes with what a running farnode cannot take up: config.RestartKeys, and the plugins' files.
// The chart's farnode.restartChecksum gives the same.
func (s Settings) restartChecksum() string {
	var fields map[string]any
	_ = yaml.Unmarshal([]byte(s.Files[ConfigKey]), &fields) // NewSettings wrote it.
	fixed := map[string]any{}
	for name, text := range s.Files {
		if name != ConfigKey {
			fixed[name] = text
		}
	}
	for _, key := range config.RestartKeys() {
		if value, isSet, _ := unstructured.NestedFieldNoCopy(fields, strings.Split(key, ".")...); isSet {
			fixed[key] = value
		}
	}
	text, _ := json.Marshal(fixed) // What was decoded always encodes.
	return fmt.Sprintf("%x", sha256.Sum256(text))
}
