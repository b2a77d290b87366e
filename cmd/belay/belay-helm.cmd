@"%~dp0belay.exe" helm %*
