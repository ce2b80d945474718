package cluster

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"reflect"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/farnode/farnode/provider/internal/yamlfile"
)

// ParseKubeconfig reads a kubeconfig as kubectl does. Its errors give the cause, and quote no value. name is for errors.
func ParseKubeconfig(name string, data []byte) (*clientcmdapi.Config, error) {
	syntaxErr := yamlfile.Check(data)
	if errors.Is(syntaxErr, yamlfile.ErrTooLarge) {
		return nil, fmt.Errorf("%s: %w", name, syntaxErr)
	}
	raw, err := clientcmd.Load(data)
	switch {
	case err == nil:
		return raw, nil
	case syntaxErr != nil:
		return nil, fmt.Errorf("%s is not a kubeconfig: bad YAML at %w", name, syntaxErr)
	default:
		return nil, fmt.Errorf("%s is not a kubeconfig: %s", name, kubeconfigMistake(data, err))
	}
}

// CheckKubeconfigs reads each file that kubectl's rules would, because the errors of their loader can quote a token.
func CheckKubeconfigs(rules *clientcmd.ClientConfigLoadingRules) error {
	for _, file := range rules.GetLoadingPrecedence() {
		_, err := LoadKubeconfig(file)
		absentDefault := rules.ExplicitPath == "" && errors.Is(err, fs.ErrNotExist)
		if err != nil && !absentDefault {
			return err
		}
	}
	return nil
}

// kubeconfigMistake puts an error of client-go in words of our own, since its words can quote a token.
func kubeconfigMistake(data []byte, err error) string {
	var root yaml.Node
	if yaml.Unmarshal(data, &root) != nil {
		return "save it as UTF-8"
	}
	if key := badBase64(&root); key != nil {
		return fmt.Sprintf("line %d: %s is not base64; it must be whole, on one line, and without spaces", key.Line, key.Value)
	}
	mismatch, isMismatch := errors.AsType[*json.UnmarshalTypeError](err)
	switch {
	case isMismatch && mismatch.Field != "":
		return fmt.Sprintf("%s: want %s", mismatch.Field, describeType(mismatch.Type))
	case runtime.IsNotRegisteredError(err):
		return "want apiVersion: v1 and kind: Config"
	case strings.Contains(err.Error(), "duplicate name"):
		return "two of its clusters, users or contexts have the same name"
	default:
		return "want a mapping with clusters, users and contexts"
	}
}

// badBase64 returns the first key, such as client-key-data, whose value should be base64 and is not.
func badBase64(node *yaml.Node) *yaml.Node {
	for i, child := range node.Content {
		if isKey := node.Kind == yaml.MappingNode && i%2 == 0; isKey && strings.HasSuffix(child.Value, "-data") {
			if _, err := base64.StdEncoding.DecodeString(node.Content[i+1].Value); err != nil {
				return child
			}
		}
		if key := badBase64(child); key != nil {
			return key
		}
	}
	return nil
}

func describeType(t reflect.Type) string {
	switch t.Kind() {
	case reflect.String:
		return "text; put a value such as 010 or no in quotes"
	case reflect.Bool:
		return "true or false, without quotes"
	case reflect.Slice:
		return "a list"
	default:
		return "a mapping"
	}
}
