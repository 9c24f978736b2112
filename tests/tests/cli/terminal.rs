//! What only a terminal shows: the bar, colour and the question.

use testbed::{Testbed, noise};

use crate::support::*;

/// Runs a command on a pseudo-terminal and copies its screen. When `argv[1]` appears there, it types `argv[2]`.
const ON_A_TERMINAL: &str = r#"
import os, pty, sys
awaited, typed, *command = sys.argv[1:]
pid, terminal = pty.fork()
if pid == 0:
    os.execv(command[0], command)
screen = b""
try:
    while piece := os.read(terminal, 4096):
        screen += piece
        if typed and awaited.encode() in screen:
            os.write(terminal, typed.encode())
            typed = ""
except OSError:
    pass
sys.stdout.buffer.write(screen)
sys.exit(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
"#;

fn on_terminal(shell: &Shell, line: &str, awaited: &str, typed: &str) -> Ran {
    let mut command = shell.command("python3");
    command.env("TERM", "xterm").args(["-c", ON_A_TERMINAL, awaited, typed]).arg(binary()).args(line.split(' '));
    Ran::of(command.spawn().unwrap())
}

const CTRL_C: &str = "\x03";

#[test]
fn only_a_yes_writes_into_an_owned_prefix() {
    let aws = Testbed::start();
    let shell = Shell::new(&aws);
    aws.site().set_tag("cr-owned:1a2b3c4d", "true");
    shell.write("dist/a.txt", "a");
    for (answer, code) in [("\n", 3), ("no\n", 3), ("\x04", 3), (CTRL_C, 130), ("Y\n", 0)] {
        assert_eq!(aws.site().keys(), NONE);
        on_terminal(&shell, "deploy dist s3://site", "[y/N]", answer).exits(code, &[]);
    }
    assert_eq!(aws.site().keys(), ["a.txt"]);
}

#[test]
fn only_a_yes_deletes_more_than_half_of_the_files() {
    let aws = Testbed::start();
    let shell = Shell::new(&aws);
    shell.write("dist/a", "a");
    ["a", "b", "c"].iter().for_each(|key| drop(aws.site().put(key, "x")));
    let screen = on_terminal(&shell, "deploy dist s3://site --prune", "[y/N]", "\n").exits(3, &[]).out;
    assert!(screen.contains(r#"deletes 2 of the 3 files at s3://site/, such as "b", "c""#), "{screen:?}");
    assert_eq!(aws.site().text("a"), "x");
    on_terminal(&shell, "deploy dist s3://site --prune", "[y/N]", "y\n").ok();
    aws.site().put("exactly-half", "x");
    on_terminal(&shell, "deploy dist s3://site --prune", "[y/N]", "\n").ok();
    assert_eq!(aws.site().keys(), ["a"]);
}

#[test]
fn a_rollback_and_a_delete_show_their_plan_and_wait_for_a_yes() {
    let aws = Testbed::start();
    let shell = Shell::new(&aws);
    stack_after(&aws, &[files(&aws, &["1"]).prefix("web"), files(&aws, &["2"]).prefix("web")]);
    aws.site().put("preview/a", "x");
    for (line, planned) in [("rollback --stack web", "web/2"), ("delete s3://site/preview", "preview/a")] {
        let screen = on_terminal(&shell, line, "[y/N]", "\n").exits(3, &[]).out;
        assert!(screen.contains(planned) && aws.site().get(planned).is_some(), "{screen:?}");
        on_terminal(&shell, line, "[y/N]", "y\n").ok();
    }
    assert_eq!(aws.site().keys(), ["web/1"]);
}

#[test]
fn the_bar_shows_the_rate_and_the_time_left() {
    let aws = Testbed::start();
    let shell = Shell::new(&aws);
    shell.write("dist/a.bin", noise(2_000_000, 1));
    let _gate = aws.hold(|call| call.is_write());
    let screen = on_terminal(&shell, "deploy dist s3://site", " left", CTRL_C).exits(130, &[]).out;
    assert!(screen.contains("/2.00 MB") && screen.contains("B/s"), "{screen:?}");
}

#[test]
fn no_color_turns_colour_off() {
    let aws = Testbed::start();
    let mut shell = Shell::new(&aws);
    shell.write("dist/a.txt", "a");
    let coloured = on_terminal(&shell, "plan dist s3://site", "", "").ok().out;
    assert!(coloured.contains("\x1b[32madd"), "{coloured:?}");

    shell.env.insert("NO_COLOR".into(), "1".into());
    let plain = on_terminal(&shell, "plan dist s3://site", "", "").ok().out;
    assert!(plain.contains("add    a.txt  (new)") && !plain.contains("\x1b[0m"), "{plain:?}");
}
