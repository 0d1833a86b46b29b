package api

import (
	"reflect"
	"testing"
	"time"
)

// roots are the types that a command or a tool prints.
var roots = []reflect.Type{
	reflect.TypeFor[JobList](), reflect.TypeFor[Batch](), reflect.TypeFor[MissionList](), reflect.TypeFor[Audit](),
	reflect.TypeFor[Failure](), reflect.TypeFor[Text](), reflect.TypeFor[Diff](), reflect.TypeFor[Stat](),
	reflect.TypeFor[Verification](), reflect.TypeFor[Collection](), reflect.TypeFor[Versions](),
	reflect.TypeFor[Fleet](), reflect.TypeFor[HookNotice](),
	reflect.TypeFor[BatchOutcome](), reflect.TypeFor[BatchDiff](), reflect.TypeFor[BatchStat](), reflect.TypeFor[Series](),
	reflect.TypeFor[BatchVerification](),
	reflect.TypeFor[Plan](), reflect.TypeFor[Proposal](), reflect.TypeFor[Exam](), reflect.TypeFor[Connection](),
	reflect.TypeFor[Permission](), reflect.TypeFor[Page](), reflect.TypeFor[StableJob](), reflect.TypeFor[Remark](),
	reflect.TypeFor[JobPage](), reflect.TypeFor[MissionPage](), reflect.TypeFor[UnfinishedJob](),
	reflect.TypeFor[BriefBatch](), reflect.TypeFor[StableMission](),
}

func TestNoStructOfAnotherPackageIsPublic(t *testing.T) {
	here := reflect.TypeFor[Job]().PkgPath()
	var visit func(typ reflect.Type, path string)
	visit = func(typ reflect.Type, path string) {
		switch kind := typ.Kind(); {
		case kind == reflect.Pointer, kind == reflect.Slice, kind == reflect.Array, kind == reflect.Map:
			visit(typ.Elem(), path)
		case kind == reflect.Interface:
			t.Errorf("%s can hold anything", path)
		case kind != reflect.Struct, typ == reflect.TypeFor[time.Time]():
		case typ.Name() != "" && typ.PkgPath() != here:
			t.Errorf("%s is a %s", path, typ)
		default:
			for field := range typ.Fields() {
				visit(field.Type, path+"."+field.Name)
			}
		}
	}
	for _, root := range roots {
		visit(root, root.Name())
	}
}
