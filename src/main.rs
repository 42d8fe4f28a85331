fn main() -> std::process::ExitCode {
    upframe::command_line()
}
