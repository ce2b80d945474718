package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"
)

// hostServicesFlag is network.hostServices as a pflag.SliceValue.
type hostServicesFlag []HostService

func (*hostServicesFlag) Type() string { return "stringSlice" }

func (f *hostServicesFlag) String() string { return strings.Join(f.GetSlice(), ",") }

func (f *hostServicesFlag) Set(text string) error { return appendEach(f, text) }

// appendEach adds nothing for an empty text, so that a flag with no value replaces the list with an empty one.
func appendEach(f pflag.SliceValue, text string) error {
	for entry := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' }) {
		if err := f.Append(strings.TrimSpace(entry)); err != nil {
			return err
		}
	}
	return nil
}

func (f *hostServicesFlag) Append(text string) error {
	namespace, name, found := strings.Cut(text, "/")
	if !found {
		return errors.New("want NAMESPACE/PATTERN, such as flyte/minio")
	}
	entry := HostService{Namespace: namespace, Name: name}
	if err := entry.check("service"); err != nil {
		return err
	}
	*f = append(*f, entry)
	return nil
}

// Replace keeps an entry that is named again as it was. The flag cannot say "for", so it must not drop one.
func (f *hostServicesFlag) Replace(texts []string) error {
	var next hostServicesFlag
	for _, text := range texts {
		if slices.Contains(next.GetSlice(), text) {
			continue
		}
		kept := slices.DeleteFunc(slices.Clone(*f), func(s HostService) bool { return s.String() != text })
		if len(kept) > 0 {
			next = append(next, kept...)
		} else if err := next.Append(text); err != nil {
			return err
		}
	}
	*f = next
	return nil
}

func (f *hostServicesFlag) GetSlice() []string { return textsOf(*f) }

func textsOf[T fmt.Stringer](entries []T) (texts []string) {
	for _, entry := range entries {
		texts = append(texts, entry.String())
	}
	return texts
}

// hostAPIFlag is network.hostAPI as a pflag.SliceValue.
type hostAPIFlag []HostAccount

func (*hostAPIFlag) Type() string { return "stringSlice" }

func (f *hostAPIFlag) String() string { return strings.Join(f.GetSlice(), ",") }

func (f *hostAPIFlag) Set(text string) error { return appendEach(f, text) }

func (f *hostAPIFlag) Append(text string) error {
	namespace, name, found := strings.Cut(text, "/")
	if !found {
		return errors.New("want NAMESPACE/ACCOUNT, such as argo/workflow")
	}
	account := HostAccount{Namespace: namespace, ServiceAccount: name}
	if err := account.check("account"); err != nil {
		return err
	}
	if !slices.Contains(*f, account) {
		*f = append(*f, account)
	}
	return nil
}

func (f *hostAPIFlag) Replace(texts []string) error {
	*f = nil
	return f.Set(strings.Join(texts, ","))
}

func (f *hostAPIFlag) GetSlice() []string { return textsOf(*f) }
