// What a function belongs to: its package, and whether it is the runtime's rather than the program's.
import { Kind } from "./kinds.js";

/** @param {string[]} patterns */
const anyOf = (...patterns) => new RegExp(`^(?:${patterns.join("|")})`);

const RUNTIME_BINARIES = anyOf(
  "lib(c|m|dl|rt|pthread|gcc_s|stdc\\+\\+|c\\+\\+)[.-]|ld[.-]|\\[?(linux-)?vdso",
  "(lib)?(python|ruby|php|node|nodejs)(-fpm|-cgi)?[-\\d.]*[dmt]?(\\.so|$)|opcache\\.so",
  "java$|lib(jvm|jli|java|nio|net|jimage|uv)\\.so",
);
/** For a runtime that is linked into the program, and for inputs that name no binaries. */
const RUNTIME_NAMES = anyOf(
  "(_start|start_thread|_*clone3?|syscall|malloc|calloc|realloc|c?free)$",
  "__libc_|__GI_|_dl_|_int_(malloc|free|realloc)|_*(mem(cpy|move|set|cmp)|strlen)(_\\w+)?$",
  "_?Py[A-Z_]|pymain_|rb_|vm_(exec|call)|zend_|ZEND_|execute_ex$",
  "v8::|node::|Builtins_|JavaCalls::|G1[A-Z]|(Java)?Thread::|Interpreter$|call_stub$|std::rt::",
);
const GO_RUNTIME = anyOf("(runtime|syscall)[./]|internal/(runtime|syscall)/|gogo$");
const RUNTIME_SOURCES = anyOf("node:internal/|internal/|<frozen |<internal:");
const PYTHON_PACKAGE = /.*\/(?:python[\d.]+t?|(?:site|dist)-packages)\/([^/]+)\//;

/** @param {string} path */
export function fileName(path) {
  return path.slice(path.lastIndexOf("/") + 1);
}

/** @typedef {{name: string, kind: number, module: string, file: string}} Origin */

/** @param {Origin} origin */
export function packageOf({ name, kind, module, file }) {
  if (kind === Kind.GO) return /^(?:[^[(]*\/)?[^./]*(?=\.)/.exec(name)?.[0] ?? "runtime";
  if (kind === Kind.JAVA) return /^(?:[a-z_]\w*\.){0,2}[a-z_]\w*(?=\.)/.exec(name)?.[0] ?? module;
  if (kind === Kind.NATIVE || module.startsWith("/")) return fileName(module);
  if (kind === Kind.PYTHON && module) return PYTHON_PACKAGE.exec(file)?.[1] ?? module.split(".")[0];
  return module || (kind === Kind.KERNEL ? "" : fileName(file));
}

/**
 * Markers stay, since a stack that was cut must not look whole.
 * @param {Origin} origin
 */
export function isRuntime({ name, kind, module, file }) {
  if (kind === Kind.KERNEL || (kind !== Kind.PROCESS && name.startsWith("[unknown]"))) return true;
  if (kind === Kind.GO) return GO_RUNTIME.test(name);
  if (kind > Kind.NATIVE) return RUNTIME_SOURCES.test(file);
  if (kind !== Kind.NATIVE) return false;
  return (
    name.startsWith("[") ||
    RUNTIME_BINARIES.test(fileName(module)) ||
    RUNTIME_NAMES.test(name) ||
    (!module && GO_RUNTIME.test(name))
  );
}
