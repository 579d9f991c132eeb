package enforce_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/policy"
	"github.com/stilegate/stilegate/verdict"
)

func TestAFolderAboveTheGatesFilesIsNotTakenWhole(t *testing.T) {
	d := deskAmong(t, allowAll+`tools: {remove_folder: {writes: args.name}, rm: {as: file.write}, commit: {writes: args.name}}`,
		"state/secret", "src/policy.yaml", "src/a", "src/up -> ..", "links/policy.yaml -> ../src/a")
	for _, command := range []string{
		`mv "$PWD" elsewhere`, `rm -rf ..`, `cp -r . src/copy`, `tar czf src/all.tgz .`, `cd src && zip -r all.zip ..`, `rsync -a ./ src/copy`,
		`timeout 1 mv src/up/. x`, `git mv ../* x`, `mv -t src .`, `tar -C src -c ..`, `ln -s .. src/above`,
		`cp src/policy.yaml .`, `mv src/*.yaml ./`, `mv links/policy.yaml .`, `cp -t . src/policy.yaml`, `cp -r src/. .`, `cp -rT src .`, `rsync -a src/ .`,
	} {
		t.Run(command, func(t *testing.T) {
			d := *d
			d.t = t
			d.refuses("exec", shellArgs(command), verdict.Deny, verdict.GuardSelf)
		})
	}
	d.runs("exec", shellArgs(`ls -R . ..; find . -name a; du -s /; git add .; mv src/a .; cp -r src ..; cp -t . src/a; rsync -a src .; `+
		`rm -rf src; tar -C src -czf a.tgz .; tar -C . -cf a.tar src; cd src && rm -rf ./a`), "")
	d.refuses("remove_folder", `{"name": "."}`, verdict.Deny, verdict.GuardSelf)
	d.refuses("rm", `{"path": "."}`, verdict.Deny, verdict.GuardSelf)
	d.runs("remove_folder", `{"name": "src"}`, "")
	d.runs("commit", `{"name": "."}`, "")

	require.NoError(t, os.RemoveAll(d.config.Dir))
	require.NoError(t, os.Remove(d.config.Policy.Path()))
	d.runs("exec", shellArgs(`rm -rf .`), "")
}

func TestALinkOnTheWayToThePolicyCannotBeSwapped(t *testing.T) {
	d := deskAmong(t, allowAll, "etc/current -> ..", "new/current/policy.yaml")
	config := d.config
	var err error
	config.Policy, err = policy.Load(config.Root + "/etc/current/policy.yaml")
	require.NoError(t, err)
	d = openDesk(t, config)
	d.refuses("exec", shellArgs(`mv etc old`), verdict.Deny, verdict.GuardSelf)
	require.NoError(t, os.Remove(config.Root+"/etc/current"))
	d.refuses("file.write", `{"path": "etc/current/policy.yaml"}`, verdict.Deny, verdict.GuardSelf)
	d.runs("file.write", `{"path": "new/current/policy.yaml"}`, "")
}
