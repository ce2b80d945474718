package config

import (
	"errors"
	"slices"
	"strings"
)

// hostServicesFlag is network.hostServices as a pflag.SliceValue.
type hostServicesFlag []HostService

func (*hostServicesFlag) Type() string { return "stringSlice" }

func (f *hostServicesFlag) String() string { return strings.Join(f.GetSlice(), ",") }

// Set adds nothing for an empty text, so that --host-service= replaces the list with an empty one.
func (f *hostServicesFlag) Set(text string) error {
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

func (f *hostServicesFlag) GetSlice() (texts []string) {
	for _, entry := range *f {
		texts = append(texts, entry.String())
	}
	return texts
}
