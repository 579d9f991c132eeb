package enforce_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/policy"
	"github.com/stilegate/stilegate/verdict"
)

func TestAFolderAboveTheGatesFilesIsNotTakenWhole(t *testing.T) {
	d := deskAmong(t, allowAll+`tools: {remove_folder: {writes: args.name}, rm: {as: file.write}, commit: {writes: args.name},
  copy_file: {reads: args.source, writes: args.destination}, archive__list_directory: {reads: args.path}}`,
		"state/secret", "src/policy.yaml", "src/a", "dist/b", "src/up -> ..", "links/policy.yaml -> ../src/a")
	for _, command := range []string{
		`mv "$PWD" elsewhere`, `rm -rf ..`, `cp -r . src/copy`, `tar czf src/all.tgz .`, `cd src && zip -r all.zip ..`, `rsync -a ./ src/copy`,
		`timeout 1 mv src/up/. x`, `git mv ../* x`, `mv -t src .`, `tar -C src -c ..`, `ln -s .. src/above`,
		`cp src/policy.yaml .`, `mv src/*.yaml ./`, `mv links/policy.yaml .`, `cp -t . src/policy.yaml`, `cp -r src/. .`, `cp -rT src .`, `rsync -a src/ .`,
		`rsync -a --delete dist/ .`, `rsync -a src/ . --exclude x`, `cp -r "$PWD/src/." .`, `cp -vt. src/policy.yaml`, `ln -sfn dist src/up`, `mv -T dist src/up`,
		`tar fc a.tar .`, `tar -f a.tar --create .`, `tar -C src -C .. -c .`, `tar -C "$PWD" -c .`, `tar -C "$x" -c /`, `tar $flags a.tar .`, `ls -d */ */secret`,
	} {
		t.Run(command, func(t *testing.T) {
			d := *d
			d.t = t
			d.refuses("exec", shellArgs(command), verdict.Deny, verdict.GuardSelf)
		})
	}
	d.runs("exec", shellArgs(`ls -R . ..; find . -name a; du -s /; git add .; mv src/a .; cp -r src ..; cp -t . src/a; rsync -a src .; `+
		`rm -rf src; tar -C src -czf a.tgz .; tar -C . -cf a.tar src; cd src && rm -rf ./a`), "")
	d.runs("copy_file", `{"source": "src/a", "destination": "."}`, "")
	d.runs("archive__list_directory", `{"path": "."}`, "")
	for _, source := range []string{".", "src", "src/policy.yaml"} {
		d.refuses("copy_file", `{"source": "`+source+`", "destination": "."}`, verdict.Deny, verdict.GuardSelf)
	}
	d.refuses("remove_folder", `{"name": "."}`, verdict.Deny, verdict.GuardSelf)
	d.refuses("rm", `{"path": "."}`, verdict.Deny, verdict.GuardSelf)
	d.runs("remove_folder", `{"name": "src"}`, "")
	d.runs("commit", `{"name": "."}`, "")

	require.NoError(t, os.RemoveAll(d.config.Dir))
	require.NoError(t, os.Remove(d.config.Policy.Path()))
	d.runs("exec", shellArgs(`rm -rf .`), "")
}

func TestEverydayCommandsBesideTheGatesFiles(t *testing.T) {
	d := deskAmong(t, allowAll, "state/secret", "dist/a", "dist/.b")
	for _, command := range []string{
		`rm -rf "./$dir"`, `rm -f /$name`, `mv "./$f" dist/`, `cp "../$name/a" dist`, `rm -f ".$name.swp"`, `tar czf ./$(date +%s).tgz dist`,
		`cp -r dist/. .`, `cp -rT dist .`, `cp -vt . dist/a`, `rsync -a dist/ ./`, `rsync -a --delete dist .`, `rsync -a host:x/ .`, `rsync -a dist . --exclude x`,
		`scp -T host:a .`, `ln -sfn dist/a .`, `ln -sfn dist/a ../`, `rename . _ a.txt`, `copy dist/a .`,
		`tar xf a.tgz -C .`, `tar -xzf a.tgz .`, `tar tf a.tgz .`, `tar czf a.tgz -Cdist .`, `tar -czC dist .`, `tar czf a.tgz --directory=dist .`,
		`tar czf a.tgz -C "$dir" .`, `tar czf a.tgz -C "$PWD/dist" .`,
		`ls -d [dp]*/`, `cat [dp]*/README`,
	} {
		t.Run(command, func(t *testing.T) {
			d := *d
			d.t = t
			d.runs("exec", shellArgs(command), "")
		})
	}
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
