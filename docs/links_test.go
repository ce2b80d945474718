// Package docs holds the manual, and the test that its links lead somewhere.
package docs

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

var (
	codeBlock = regexp.MustCompile("(?ms)^ *```.*?^ *```$")
	codeSpan  = regexp.MustCompile("`[^`\n]*`")
	link      = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading   = regexp.MustCompile(`(?m)^#+ (.*)$`)
	// GitHub leaves these characters out of a heading's anchor.
	punctuation = regexp.MustCompile(`[^\p{L}\p{N} _-]`)
)

func TestEveryRelativeLinkAndAnchorResolves(t *testing.T) {
	repository := os.DirFS("..")
	for _, page := range pages(t, repository) {
		for _, problem := range brokenLinks(t, repository, page) {
			t.Errorf("%s: %s", page, problem)
		}
	}
}

func TestTheReadmeLinksToEveryPage(t *testing.T) {
	repository := os.DirFS("..")
	listed := links(prose(t, repository, "README.md"))
	for _, page := range pages(t, repository) {
		if page != "README.md" && !slices.Contains(listed, page) {
			t.Errorf("README.md has no link to %s", page)
		}
	}
}

func TestOnlyLinksThatLeadNowhereAreReported(t *testing.T) {
	for text, broken := range map[string]bool{
		"[a](../b/other.md#the-hosts-api)": false,
		"[a](../b)":                        false,
		"# Here\n[a](#here)":               false,
		"[a](https://example.com/gone.md)": false,
		"`[a](gone.md)`":                   false,
		"```\n[a](gone.md)\n```":           false,
		"[a](other.md)":                    true,
		"![a](gone.svg)":                   true,
		"[a](#the-hosts-api)":              true,
		"[a](../b/other.md#comment)":       true,
	} {
		files := fstest.MapFS{
			"a/page.md":  {Data: []byte(text)},
			"b/other.md": {Data: []byte("## The host's `API`\n```sh\n# comment\n```\n")},
		}
		if problems := brokenLinks(t, files, "a/page.md"); (len(problems) > 0) != broken {
			t.Errorf("%q: got the problems %q, want broken to be %v", text, problems, broken)
		}
	}
}

// pages returns the Markdown files at the top of the repository and under docs.
func pages(t *testing.T, repository fs.FS) []string {
	t.Helper()
	var all []string
	for _, pattern := range []string{"*.md", "docs/*.md", "docs/*/*.md"} {
		found, err := fs.Glob(repository, pattern)
		if err != nil || len(found) == 0 {
			t.Fatalf("no page matches %s: %v", pattern, err)
		}
		all = append(all, found...)
	}
	return all
}

func brokenLinks(t *testing.T, files fs.FS, page string) []string {
	t.Helper()
	var problems []string
	for _, target := range links(prose(t, files, page)) {
		relative, anchor, _ := strings.Cut(target, "#")
		file := page
		if relative != "" {
			file = path.Join(path.Dir(page), relative)
		}
		if _, err := fs.Stat(files, file); err != nil {
			problems = append(problems, fmt.Sprintf("the link %s leads to no file", target))
		} else if anchor != "" && !slices.Contains(anchors(prose(t, files, file)), anchor) {
			problems = append(problems, fmt.Sprintf("the link %s leads to no heading", target))
		}
	}
	return problems
}

// prose returns a page without its code blocks, where a comment would look like a heading.
func prose(t *testing.T, files fs.FS, page string) string {
	t.Helper()
	text, err := fs.ReadFile(files, page)
	if err != nil {
		t.Fatal(err)
	}
	return codeBlock.ReplaceAllString(string(text), "")
}

// links returns the targets of the relative links.
func links(text string) []string {
	var targets []string
	for _, match := range link.FindAllStringSubmatch(codeSpan.ReplaceAllString(text, ""), -1) {
		if !strings.Contains(match[1], "://") {
			targets = append(targets, match[1])
		}
	}
	return targets
}

func anchors(text string) []string {
	var names []string
	for _, match := range heading.FindAllStringSubmatch(text, -1) {
		words := punctuation.ReplaceAllString(strings.ToLower(match[1]), "")
		names = append(names, strings.ReplaceAll(words, " ", "-"))
	}
	return names
}
