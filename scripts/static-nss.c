/* Linked into the static Linux binary. Left to /etc/nsswitch.conf, its glibc would load the host's
   modules, such as systemd's, which were built for another glibc and can crash it. */
#include <nss.h>

__attribute__((constructor)) static void use_built_in_lookups(void) {
    __nss_configure_lookup("hosts", "files dns");
    __nss_configure_lookup("passwd", "files");
    __nss_configure_lookup("services", "files");
}
