package config

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// RestartKeys returns the settings that a process is built around. A reload takes up all others.
// The process, join and the chart all go by this list.
func RestartKeys() []string {
	return []string{
		"nodeName", "host.kubeconfig", "host.leaseNamespace", "host.qps", "remote", "kubeletAPI", "webhook", "metricsAddress",
		"profiling", "enabledPlugins", "tasks", "logs.keep", "logs.export", "pluginDirs",
	}
}

// Field returns the field at a place in the config file, such as "webhook.enabled". It panics if there is none.
func (c *Config) Field(key string) reflect.Value {
	value := reflect.ValueOf(c).Elem()
	for name := range strings.SplitSeq(key, ".") {
		fields := reflect.VisibleFields(value.Type())
		at := slices.IndexFunc(fields, func(f reflect.StructField) bool { return strings.Split(f.Tag.Get("json"), ",")[0] == name })
		if at < 0 {
			panic(fmt.Sprintf("the config has no key %q", key))
		}
		value = value.FieldByIndex(fields[at].Index)
	}
	return value
}

// Take gives a key the value that it has in another config, and reports whether that is a change.
func (c *Config) Take(key string, from *Config) (changed bool) {
	own, other := c.Field(key), from.Field(key)
	changed = !reflect.DeepEqual(own.Interface(), other.Interface())
	own.Set(other)
	return changed
}
