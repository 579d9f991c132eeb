package manual_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var qualified = regexp.MustCompile("(?:^|[`*( ])(\\w+)\\.([A-Z]\\w*[a-z]\\w*)")

// A name such as gate.Begin, Config.Dir or enforce.Tool in a page's prose must
// exist, unless it is of a package or type that the project does not have.
func TestProseNamesWhatExists(t *testing.T) {
	members, checked := publicMembers(t), 0
	for _, page := range pages(t) {
		for _, span := range codeSpan.FindAllString(prose(t, page), -1) {
			for _, m := range qualified.FindAllStringSubmatch(span, -1) {
				if known := members[strings.ToLower(m[1])]; known != nil && !namesakes[m[1]+"."+m[2]] {
					checked++
					assert.True(t, known[m[2]], "%s names %s", filepath.Base(page), span)
				}
			}
		}
	}
	assert.Greater(t, checked, 100)
}

// namesakes are of other projects' packages and types, which have the names of ours.
var namesakes = map[string]bool{"mcp.WithTaskSupport": true, "fs.ErrPermission": true, "call.Function": true}

// publicMembers maps each public package and type, in lower case, to what it declares.
func publicMembers(t *testing.T) map[string]map[string]bool {
	members := map[string]map[string]bool{}
	add := func(owner string, names ...*ast.Ident) {
		owner = strings.ToLower(owner)
		if members[owner] == nil {
			members[owner] = map[string]bool{}
		}
		for _, name := range names {
			members[owner][name.Name] = true
		}
	}
	skipped := regexp.MustCompile(`^(\..*|bench|bin|cmd|dist|examples|internal|testdata)$`)
	require.NoError(t, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && path != root && skipped.MatchString(entry.Name()):
			return fs.SkipDir
		case !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go"):
			return nil
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		if err == nil {
			declarations(file, add)
		}
		return err
	}))
	return members
}

func declarations(file *ast.File, add func(owner string, names ...*ast.Ident)) {
	ast.Inspect(file, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.ValueSpec:
			add(file.Name.Name, n.Names...)
		case *ast.FuncDecl:
			if n.Recv == nil {
				add(file.Name.Name, n.Name)
				return false
			}
			for part := range ast.Preorder(n.Recv.List[0].Type) {
				if receiver, ok := part.(*ast.Ident); ok && receiver.IsExported() {
					add(receiver.Name, n.Name)
				}
			}
			return false
		case *ast.TypeSpec:
			add(file.Name.Name, n.Name)
			for part := range ast.Preorder(n.Type) {
				if field, ok := part.(*ast.Field); ok && n.Name.IsExported() {
					add(n.Name.Name, field.Names...)
				}
			}
		}
		return true
	})
}
