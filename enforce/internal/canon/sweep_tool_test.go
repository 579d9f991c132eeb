package canon

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestWhatAToolsNameSays(t *testing.T) {
	says := func(tool string) string {
		switch text, ofFiles := Greps(tool); {
		case ofFiles:
			return "searches files"
		case text:
			return "searches"
		case Sweeps(tool):
			return "sweeps"
		}
		return "nothing"
	}
	for want, tools := range map[string]string{
		"sweeps":         "mv move_file moveFile fs.rm DeleteDirectory files__copy_file upload-2-files browser_file_upload",
		"searches files": "grep Grep rg git_grep ast-grep grep_search grep_files search_file_contents",
		"searches":       "grep_logs confluence_search_content",
		"nothing": `read_text_file write_file edit_file list_directory directory_tree search_files search_code git_add git_reset rename_symbol
			delete_entities create_or_update_file semgrep_scan archive__list_directory ripgrep__list-file-types browser_mouse_move_xy __ 1 é`,
	} {
		for tool := range strings.FieldsSeq(tools) {
			assert.Equal(t, want, says(tool), tool)
		}
	}
}
